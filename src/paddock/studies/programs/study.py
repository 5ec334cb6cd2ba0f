"""The study of the user's own programs, and how its results are shown."""

import dataclasses

from paddock.studies.presentation import Presentation, Results, list_metrics
from paddock.studies.programs.plan import plan
from paddock.studies.study import Study


def present(results: Results) -> Presentation:
    folder = results.step("programs").folder
    output = results.settings["output_folder"] or folder / "output"
    hints = {"All output": str(output), "Logs": str(folder / "logs")}
    return dataclasses.replace(list_metrics(results), hints=hints)


STUDY = Study("Programs", plan, present=present)
