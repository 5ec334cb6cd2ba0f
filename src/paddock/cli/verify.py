"""`paddock verify`: rebuild a result from its manifest, and compare digests."""

import contextlib
import json
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from paddock.cli.options import AsJson, Name
from paddock.errors import InputError
from paddock.files import hash_json
from paddock.runtime.endings import stop_on_signals
from paddock.store.manifest import require_manifest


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
    manifest = require_manifest(name)
    if not manifest["digest"]:
        raise InputError(f"{name} is not done. See `paddock status {name}`.")
    if scratch and scratch.exists() and any(scratch.iterdir()):
        raise InputError(f"{scratch} is not empty. Name a new folder.")
    stop_on_signals()
    with contextlib.ExitStack() as cleanup:
        folder = scratch or Path(
            cleanup.enter_context(
                tempfile.TemporaryDirectory("-verify", ignore_cleanup_errors=True)
            )
        )
        verdict = _verdict(name, manifest["digest"], folder, str(cores or "all"), hydra)
    print(json.dumps(verdict, indent=2) if as_json else _told(verdict))
    raise typer.Exit(0 if verdict["same"] else 1)


def _verdict(name: str, digest: str, scratch: Path, cores: str, overrides: str) -> dict[str, Any]:
    """A sweep or a suite is rebuilt one member after another."""
    from paddock.cli.rebuild import differences, rebuild

    original = require_manifest(name)
    if members := original["members"]:
        parts = [
            _verdict(each, members[each], scratch / each, cores, overrides) for each in members
        ]
        rebuilt_digest = hash_json([each["rebuilt_digest"] for each in parts])
        found = [_told(each) for each in parts if not each["same"]]
    else:
        rebuilt = rebuild(original, scratch, cores, overrides)
        rebuilt_digest, found = rebuilt["digest"], differences(original, rebuilt)
    if original["digest"] != digest:
        found.append("it has since been built with other settings")
    same = digest == rebuilt_digest
    digests = {"digest": digest, "rebuilt_digest": rebuilt_digest}
    return {"experiment": name, "same": same, **digests, "differences": [] if same else found}


def _told(verdict: dict[str, Any]) -> str:
    if verdict["same"]:
        return "{experiment} is verified: rebuilding it gave the same digest, {digest}.".format(
            **verdict
        )
    told = "{experiment} differs: its digest is {digest},\nbut rebuilding it gave {rebuilt_digest}."
    return "\n  ".join([told.format(**verdict), *verdict["differences"]])
