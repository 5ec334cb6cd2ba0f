"""`paddock bundle`: a result in one archive, for someone else."""

import json
from pathlib import Path
from typing import Annotated

import typer

from paddock.cli.options import AsJson, Name
from paddock.errors import InputError


def bundle(
    name: Name,
    output: Annotated[Path | None, typer.Option(help="Default: results/NAME/NAME.zip.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a zip file from which someone else can read, evaluate and verify a result."""
    from paddock.planning.adopting import adopt_earlier_results
    from paddock.report.bundle import Bundle
    from paddock.report.members import finished_member

    adopt_earlier_results()
    member = finished_member(name)
    path = output or member.folder / f"{name}.zip"
    if path.suffix != ".zip" or path.is_dir():
        raise InputError(f"--output must name a file such as {name}.zip, and not {path}.")
    (contents := Bundle(member)).write(path)
    if as_json:
        told = {"bundle": str(path), "included": contents.included, "needed": contents.needed}
        print(json.dumps(told, indent=2))
        return
    print(f"{path}: {path.stat().st_size / 1e6:,.1f} MB")
    for title, names in {
        "It holds these of your files": contents.included,
        "It lacks these, which a rebuild reads where they are": contents.needed,
    }.items():
        if names:
            print(f"{title}:", *names, sep="\n  ")
