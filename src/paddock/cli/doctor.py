"""`paddock doctor`: check this machine, alone or against what an experiment needs."""

import json
from typing import Annotated

import typer

from paddock.cli.options import AsJson


def doctor(
    name: Annotated[str | None, typer.Argument(help="An experiment. Default: none.")] = None,
    hydra: Annotated[str, typer.Option(help='Overrides, such as "site.device=cuda".')] = "",
    suite: Annotated[str | None, typer.Option(help="Check for a whole suite instead.")] = None,
    carla: Annotated[
        bool, typer.Option("--carla", help="Also take a test drive on the site's CARLA server.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check Python, GPUs, containers, SLURM, MPI, disk and memory. Exit 1 if something lacks."""
    from paddock.report.carla_checkup import examine_carla
    from paddock.report.checkup import examine, patient
    from paddock.report.findings import Verdict, format_findings

    examined = patient(name, hydra, suite)
    findings = [*examine(examined), *(examine_carla(examined.site) if carla else ())]
    is_fit = all(each.verdict != Verdict.LACKING for each in findings)
    if as_json:
        checks = [each._asdict() for each in findings]
        print(json.dumps({"experiment": name, "ok": is_fit, "checks": checks}, indent=2))
    else:
        print(format_findings(findings))
    raise typer.Exit(0 if is_fit else 1)
