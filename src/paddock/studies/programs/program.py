"""One copy of a group, as the supervisor runs it."""

import contextlib
import glob
import math
import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from paddock.errors import InputError
from paddock.runtime.spec import ProcessSpec, SignOfLife, is_listening
from paddock.store.recording import is_recording, with_recorder
from paddock.studies.programs.layout import Copy, in_setting
from paddock.studies.programs.placeholders import Placeholders, escape
from paddock.studies.programs.settings import ProgramsSettings


class Program:
    def __init__(
        self, copy: Copy, fill: Placeholders, settings: ProgramsSettings, log_file: Path
    ) -> None:
        self._copy, self._group, self._fill = copy, copy.group, fill
        self._settings, self._log_file = settings, log_file
        group, self._key = copy.group, f"groups.{copy.group_name}"
        with in_setting(self._key):
            self.folder = Path(fill.text(group.folder)).expanduser() if group.folder else Path()
            self.together = fill.text(group.together) if group.together else None
            self._ready_file = Path(fill.text(group.ready.file)) if group.ready.file else None
            self._heartbeat_files = fill.words(group.heartbeat.files if group.heartbeat else ())
            variables = {
                key: fill.text(each.replace("{inherited}", escape(os.getenv(key, ""))))
                for key, each in group.variables.items()
            }
            if "PYTHONPATH" in variables and is_recording() and not group.container:
                variables["PYTHONPATH"] = with_recorder(variables["PYTHONPATH"])
            self._variables = [f"{key}={each}" for key, each in variables.items()]
            self._activation = self._activate()
        self._read_bytes, self._file_before = 0, _stamp(self._ready_file)

    def _activate(self) -> list[str]:
        """The words that run a command in its environment."""
        group = self._group
        chosen = group if group.conda or group.venv or group.container else self._settings
        if chosen.venv:
            folder = chosen.venv.absolute()
            if not (group.container or (folder / "bin").is_dir()):
                raise InputError(f"{folder} is no virtual environment: it has no bin/.")
            path = f"{folder}/bin:{os.defpath if group.container else os.environ['PATH']}"
            return ["env", f"VIRTUAL_ENV={folder}", f"PATH={path}"]
        if chosen.conda:
            option = "--prefix" if "/" in chosen.conda else "--name"
            name = str(Path(chosen.conda).expanduser().absolute()) if "/" in chosen.conda else None
            conda = "conda" if group.container else os.getenv("CONDA_EXE", "conda")
            return [conda, "run", "--no-capture-output", option, name or chosen.conda]
        return []

    def argv(self) -> list[str]:
        """For a start that is about to happen."""
        self._read_bytes = self._log_file.stat().st_size if self._log_file.exists() else 0
        self._file_before = _stamp(self._ready_file)
        with in_setting(f"{self._key}.command"):
            words = self._fill.words(self._group.command)
        # Given this way, the variables reach neither paddock's reaper nor conda itself.
        return [*self._activation, *(["env", *self._variables] if self._variables else []), *words]

    def require_program(self) -> None:
        """On the node, since modules may add to the PATH."""
        if self._group.container:
            return
        argv = self.argv()
        first = argv[0] if self._activation else self._fill.words(self._group.command)[0]
        paths = [each[5:] for each in self._variables if each.startswith("PATH=")]
        if not shutil.which(
            self.folder / first if "/" in first else first, path=next(iter(paths), None)
        ):
            raise InputError(
                f"Setting '{self._key}': there is no program {first} that can be run. Install it, "
                "make it executable, or give its whole path."
            )

    def spec(self, progress: Callable[[], int], paths: Sequence[Path]) -> ProcessSpec:
        copy, group = self._copy, self._group
        return ProcessSpec(
            copy.name,
            argv=[],
            argv_now=self.argv,
            folder=self.folder,
            finishes=group.once or copy.group_name == self._settings.until,
            after=[each.name for each in copy.waits_for],
            together=self.together,
            start_interval_s=group.start_interval_s,
            is_ready=self._is_ready,
            sign_of_life=SignOfLife(self._sign, self._silence) if group.heartbeat else None,
            progress=progress,
            memory_cap_mb=group.memory_cap_mb,
            container=group.container,
            needs_paths=paths,
            gpus=copy.gpus,
            ports=list(copy.ports.values()),
        )

    def _is_ready(self) -> bool:
        probe = self._group.ready
        if self._ready_file and _stamp(self._ready_file) == self._file_before:
            return False
        if probe.log:
            with self._log_file.open("rb") as log:
                is_trimmed = log.seek(0, os.SEEK_END) < self._read_bytes
                log.seek(0 if is_trimmed else self._read_bytes)
                if not re.search(probe.log, log.read().decode(errors="replace"), re.MULTILINE):
                    return False
        return not probe.port or is_listening(self._copy.ports[probe.port])

    def _sign(self) -> object:
        files = matching(self._heartbeat_files) if self._heartbeat_files else [self._log_file]
        return list(map(_stamp, files))

    def _silence(self, _sign: object, silent_s: float) -> str | None:
        limit_s = self._group.heartbeat.within_s if self._group.heartbeat else math.inf
        return f"had no heartbeat for {limit_s:g} s" if silent_s > limit_s else None


def matching(patterns: Sequence[str]) -> list[Path]:
    """Only `*` is special, as a folder's name may well hold brackets."""
    escaped = ("*".join(map(glob.escape, each.split("*"))) for each in patterns)
    return [Path(found) for each in escaped for found in sorted(glob.glob(each))]  # noqa: PTH207


def _stamp(path: Path | None) -> tuple[int, int] | None:
    with contextlib.suppress(FileNotFoundError):
        if path:
            return (status := path.stat()).st_mtime_ns, status.st_size
    return None
