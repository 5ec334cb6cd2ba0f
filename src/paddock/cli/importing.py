"""`paddock import`: write the experiment that does what another project's command line does."""

import json
from typing import Annotated

import typer

from paddock.cli.options import AsJson
from paddock.errors import InputError, suggestion

_SCRIPTS = {
    "train_parallel": "paddock.importers.train_parallel:translate",
    "carl_checkpoint": "paddock.importers.carl_checkpoint:translate",
    "multi_gpu_collection": "paddock.importers.multi_gpu_collection:translate",
    "evolution": "paddock.importers.derl_evolution:translate",
    "run_es": "paddock.importers.run_es:translate",
    "compute_policy_costs": "paddock.importers.compute_policy_costs:translate",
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
    from paddock.config.factories import resolve
    from paddock.importers.writing import write_experiment
    from paddock.planning.targets import plan_experiment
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
