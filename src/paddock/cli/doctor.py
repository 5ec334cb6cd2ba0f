"""`paddock doctor`: check this machine, alone or against what an experiment needs."""

import json
from typing import Annotated

import typer

from paddock.cli.options import AsJson


def doctor(
    name: Annotated[str | None, typer.Argument(help="An experiment. Default: none.")] = None,
    hydra: Annotated[str, typer.Option(help='Overrides, such as "site.device=cuda".')] = "",
    as_json: AsJson = False,
) -> None:
    """Check Python, GPUs, containers, SLURM, MPI, disk and memory. Exit 1 if something lacks."""
    from paddock.report.checkup import Verdict, examine, format_findings, patient

    findings = examine(patient(name, hydra))
    is_fit = all(each.verdict != Verdict.LACKING for each in findings)
    if as_json:
        checks = [each._asdict() for each in findings]
        print(json.dumps({"experiment": name, "ok": is_fit, "checks": checks}, indent=2))
    else:
        print(format_findings(findings))
    raise typer.Exit(0 if is_fit else 1)
