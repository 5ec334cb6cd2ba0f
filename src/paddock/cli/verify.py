"""`paddock verify`: rebuild a result from its manifest, and compare digests."""

import contextlib
import json
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from paddock.cli.options import AsJson, Name
from paddock.experiment.endings import stop_on_signals
from paddock.experiment.errors import InputError
from paddock.experiment.manifest import require_manifest


def verify(
    name: Name,
    cores: Annotated[int | None, typer.Option(min=1, help="Default: all.")] = None,
    hydra: Annotated[
        str, typer.Option(help='Site settings that differ here, such as "site.workers=1".')
    ] = "",
    scratch: Annotated[
        Path | None,
        typer.Option(help="A new folder to build in and keep. Default: a temporary one."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rebuild a result from its manifest in a scratch folder. Exit 1 if the digest differs."""
    from paddock.experiment.rebuild import differences, rebuild

    original = require_manifest(name)
    if scratch and scratch.exists() and any(scratch.iterdir()):
        raise InputError(f"{scratch} is not empty. Name a new folder.")
    stop_on_signals()
    with contextlib.ExitStack() as cleanup:
        folder = scratch or Path(
            cleanup.enter_context(
                tempfile.TemporaryDirectory("-verify", ignore_cleanup_errors=True)
            )
        )
        rebuilt = rebuild(original, folder, str(cores or "all"), hydra)

    same = original["digest"] == rebuilt["digest"]
    found = [] if same else differences(original, rebuilt)
    if as_json:
        digests = {"digest": original["digest"], "rebuilt_digest": rebuilt["digest"]}
        print(
            json.dumps(
                {"experiment": name, "same": same, **digests, "differences": found}, indent=2
            )
        )
    elif same:
        print(f"{name} is verified: rebuilding it gave the same digest, {rebuilt['digest']}.")
    else:
        print(f"{name} differs: its digest is {original['digest']},")
        print(f"but rebuilding it gave {rebuilt['digest']}.", *found, sep="\n  ")
    raise typer.Exit(0 if same else 1)
