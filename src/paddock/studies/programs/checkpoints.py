"""Find the newest whole checkpoint of a program that does not save atomically."""

import contextlib
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

from paddock.errors import PaddockError
from paddock.runtime.progress import ProgressMeter, read_progress

NUMBER = "\0"
"""Takes the place of {number} once the other placeholders are filled."""
_ZIP = b"PK\x03\x04"


class Checkpoints:
    def __init__(
        self, files: Sequence[str], step_folder: Path, *, reports: bool, is_adopted: bool = False
    ) -> None:
        """With `reports`, it notes the step's progress. `is_adopted`: the folder is the user's."""
        self._is_adopted = is_adopted
        self._files, self._step_folder = files, step_folder
        self._number = self._newest()[0]
        meter = ProgressMeter(step_folder, max(self._number, 0), None, "checkpoint")
        self._meter = meter if reports else None

    def newest(self) -> Path | None:
        """Its first file."""
        _, path, are_any = self._newest()
        if are_any and not path and (self._is_adopted or read_progress(self._step_folder)):
            raise PaddockError(
                f"No checkpoint like {self._files[0].replace(NUMBER, '*')} is whole, with all of "
                "its checkpoints.files. Restore one, or delete them to start afresh."
            )
        return path

    def progress(self) -> int:
        """The highest number that there has been, or -1."""
        before = self._number
        self._number = max(before, self._newest()[0])
        if self._meter and self._number > before:
            self._meter.report(self._number)
        return self._number

    def _newest(self) -> tuple[int, Path | None, bool]:
        """With whether there are any, whole or not."""
        if not self._files:
            return -1, None, False
        first = Path(self._files[0])
        pattern = re.compile(r"([0-9]+)".join(map(re.escape, first.name.split(NUMBER))))
        found = filter(None, (pattern.fullmatch(each.name) for each in first.parent.glob("*")))
        numbers = sorted((each[1] for each in found), key=int, reverse=True)
        for digits in numbers:
            paths = [Path(each.replace(NUMBER, digits)) for each in self._files]
            if all(map(_is_whole, paths)):
                return int(digits), paths[0], True
        return -1, None, bool(numbers)


def _is_whole(path: Path) -> bool:
    """torch writes a zip archive, whose index comes last. Other files must only not be empty."""
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        return zipfile.is_zipfile(path) if _ZIP.startswith(file.read(len(_ZIP))) else True
    return False
