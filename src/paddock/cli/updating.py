"""Write the files of `paddock init`, and later replace those that the user has not edited."""

import difflib
import hashlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from paddock.cli.templates import of_studies, studies_among, without_mention_of_absent
from paddock.files import atomic_write, read_json, read_versioned, write_versioned

REQUIREMENTS = "workflow/envs/requirements.txt"
_RECORD, _RECORD_FORMAT = "workflow/written_by_init.json", 1
# That release kept no record in the repository.
_OF_FIRST_RELEASE = Path(__file__).with_name("files_of_0.1.0.json")


def write_files(folder: Path, files: Mapping[str, str], known: Mapping[str, str]) -> None:
    """`known` also has those that are left out, so that an update does not take them for new."""
    for name, text in files.items():
        with atomic_write(folder / name, durable=False) as file:
            file.write(text.encode())
        if text.startswith("#!"):
            (folder / name).chmod(0o755)
    hashes = {name: _hash(name, text) for name, text in {**known, **files}.items()}
    write_versioned(folder / _RECORD, _RECORD_FORMAT, {"files": hashes})


def update_files(folder: Path, files: Mapping[str, str]) -> Iterator[str]:
    """Yields what there is to tell. A file that the user has deleted stays away."""
    first, written = read_json(_OF_FIRST_RELEASE), {}
    if (folder / _RECORD).exists():
        written = read_versioned(folder / _RECORD, _RECORD_FORMAT)["files"]
    own = {
        name: (folder / name).read_text("utf-8-sig", errors="replace")
        for name in {*first, *written, *files}
        if (folder / name).is_file()
    }
    new = of_studies(files.keys() - own.keys() - (written or first).keys(), studies_among(own))
    unedited = {
        name for name in own if _hash(name, own[name]) in (first.get(name), written.get(name))
    }
    present = new | own.keys()
    wanted = {
        name: without_mention_of_absent(name, files[name], present)
        for name in present & files.keys()
    }

    changed = {name for name in wanted if wanted[name] != own.get(name)}
    replaced = sorted(changed & (unedited | new))
    write_files(folder, {name: wanted[name] for name in replaced}, known={**files, **wanted})
    yield from (f"{'Added' if name in new else 'Updated'} {name}" for name in replaced)
    for name in sorted(unedited - files.keys()):
        (folder / name).unlink()
        yield f"Removed {name}"
    for name in sorted(own.keys() - unedited - files.keys()):
        yield f"Left {name}, which you have edited and paddock no longer uses."
    for name in sorted(changed - unedited - new):
        yield f"\nLeft {name}, which you have edited. It differs from paddock's so:"
        lines = own[name].splitlines(), wanted[name].splitlines()
        yield from difflib.unified_diff(*lines, f"yours/{name}", f"paddock/{name}", lineterm="")
    if not changed:
        yield "The repository's files are up to date."


def _hash(name: str, text: str) -> str:
    if name == REQUIREMENTS:  # Its line for paddock says where this one was installed from.
        text = re.sub(r"(?m)^(paddock-lab\b.*|\w+\+\w+://.*@[0-9a-f]{40})$", "--editable .", text)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
