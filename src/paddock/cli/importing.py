"""`paddock import`: write the experiment that does what another project's command line does."""

import json
from typing import Annotated

import typer

from paddock.cli.options import AsJson
from paddock.experiment.errors import InputError, suggestion

_SCRIPTS = {
    "train_parallel": "paddock.programs.train_parallel:translate",
    "multi_gpu_collection": "paddock.imitation.multi_gpu_collection:translate",
    "evolution": "paddock.morphology.derl_evolution:translate",
    "run_es": "paddock.neuroevolution.run_es:translate",
    "compute_policy_costs": "paddock.pac_bayes.compute_policy_costs:translate",
}
TAKES_FOREIGN_FLAGS = {"allow_extra_args": True, "ignore_unknown_options": True}


def import_script(
    context: typer.Context,
    script: Annotated[str, typer.Argument(help=f"One of: {', '.join(_SCRIPTS)}.")],
    name: Annotated[str, typer.Option(help="Of the experiment to write.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace its file.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write config/experiment/NAME.yaml from a launch script's flags, which follow as they are."""
    from paddock.experiment.factories import resolve
    from paddock.experiment.importing import write_experiment
    from paddock.experiment.planning import plan_experiment
    from paddock.report.studies import STUDIES

    if (known := script.removesuffix(".py")) not in _SCRIPTS:
        raise InputError(f"paddock cannot import '{script}'. {suggestion(known, _SCRIPTS)}")
    translation = resolve(_SCRIPTS[known])(context.args)
    path = write_experiment(name, translation, [script, *context.args], overwrite=overwrite)
    problem = None
    try:
        plan_experiment(name, "", STUDIES)
    except InputError as error:  # The file may be meant for another machine.
        problem = str(error)
    if as_json:
        flags = [each._asdict() for each in translation.remarks]
        print(json.dumps({"file": str(path), "flags": flags, "problem": problem}, indent=2))
        return
    width = max(len(each.flag) for each in translation.remarks)
    for flag, is_honoured, told in translation.remarks:
        print(f"{flag:<{width}}  {'' if is_honoured else 'Not needed: '}{told}")
    print(f"\nWrote {path}." + (f" It cannot run here yet. {problem}" if problem else ""))
    print(f"Next:\n  paddock doctor {name}")
    print(f"  snakemake --cores all results/{name}/done")
