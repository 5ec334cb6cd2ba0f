"""The steps that run the user's programs and collect their outputs.

Every placeholder is tried out beforehand.
"""

import json
import math
from pathlib import Path
from typing import Any

from paddock.errors import InputError, suggestion
from paddock.store.needs import Needs
from paddock.store.plans import Plan, Planner
from paddock.studies.programs.job import changing_placeholders, checkpoint_files
from paddock.studies.programs.kinds import OUTPUTS, PROGRAMS, Programs
from paddock.studies.programs.layout import Layout, in_setting
from paddock.studies.programs.program import Program
from paddock.studies.programs.route_files import plan_route_files
from paddock.studies.programs.settings import ProgramsSettings

# The rest says how the programs are watched and what they need, so changing it keeps the work.
_DECISIVE = ("seed", "values", "paths", "until", "output_folder")
_DECISIVE_OF_GROUPS = ("command", "count", "variables", "folder")


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = ProgramsSettings.parse(composed)
    _require_values(settings)
    layout = Layout(settings, steps_folder.parent.name, steps_folder, settings.site.nodes - 1)
    inputs = _required_files(layout, settings, "inputs")
    _required_files(layout, settings, "requires")
    route_files, shared = plan_route_files(settings, _rehearse(layout, settings))

    plain = settings.plain()
    read = {key: plain[key] for key in _DECISIVE} | {"nodes": settings.site.nodes}
    read["groups"] = {
        name: {key: group[key] for key in _DECISIVE_OF_GROUPS}
        for name, group in plain["groups"].items()
    }
    read["route_files"] = [each.name for each in route_files]
    del plain["site"]
    planner = Planner(steps_folder, settings.site)
    step = planner.add(
        PROGRAMS,
        read | told_apart_by(plain, steps_folder.parent.name),
        _needs(layout, settings),
        Programs(settings=plain, route_files=route_files),
        files={"inputs": inputs, "routes": [] if shared else route_files},
        after={"routes": shared},
        not_repeatable="paddock cannot vouch for your programs.",
        reads_named_folders=False,  # A checkout or an install is also written to.
    )
    read = {key: plain[key] for key in ("publish", "metrics")}
    planner.add(OUTPUTS, read, Needs(memory_mb=200, minutes=30), after={"programs": [step]})
    return Plan(settings, shared, planner.own)


def told_apart_by(plain: dict[str, Any], name: str) -> dict[str, Any]:
    """What else keeps two experiments with the same commands from sharing a step, if it is set."""
    environments = {
        f"{owner}.{key}": each["container"]["image"] if key == "container" else each[key]
        for owner, each in [("", plain), *plain["groups"].items()]
        for key in ("conda", "venv", "container")
        if each.get(key)
    }
    found = {
        "environments": environments,
        "name": name if "{name}" in json.dumps(plain) else None,
        "no_checkpoint": plain["checkpoints"]["none"],
    }
    return {key: value for key, value in found.items() if value}


def _require_values(settings: ProgramsSettings) -> None:
    given = {f"values.{key}": each for key, each in settings.values.items()}
    unset = [key for key, each in given.items() if each is None]
    unset += [f"paths.{key}" for key, each in settings.paths.items() if each is None]
    if unset:
        raise InputError(f"Set {' and '.join(unset)}, in the experiment file or as an override.")
    for key, path in settings.paths.items():
        if path and not path.exists():
            raise InputError(f"Setting 'paths.{key}': there is no {path}.")


def _required_files(layout: Layout, settings: ProgramsSettings, key: str) -> list[Path]:
    with in_setting(key):
        files = list(map(Path, layout.common.words(getattr(settings, key))))
        for file in files:
            if not (file.is_file() or (key == "inputs" and file.is_dir())):
                raise InputError(f"there is no file {file}. Check the settings under `paths`.")
    return files


def _rehearse(layout: Layout, settings: ProgramsSettings) -> int:
    """On the last node. Returns how many ranks need a route file."""
    ranks = [-1]

    def route_of(rank: int) -> str:
        ranks.append(rank)
        return "route"

    for copy in layout.fill(range, lambda count: ["0"] * count, route_of):
        can_meet = settings.site.nodes == 1 or copy.group_name in settings.lockstep_groups
        changing = changing_placeholders(str, str, ("localhost", 0) if can_meet else None)
        program = Program(copy, layout.placeholders_of(copy, changing), settings, Path())
        if not program.argv():
            raise InputError(f"Setting 'groups.{copy.group_name}.command' gives no word.")
        if not (copy.group.container or program.folder.is_dir()) and "{output}" not in (
            copy.group.folder or ""
        ):
            raise InputError(
                f"Setting 'groups.{copy.group_name}.folder': there is no folder {program.folder}."
            )
    checkpoint_files(layout, settings)
    with in_setting("publish"):
        layout.common.words([*settings.publish, settings.metrics or ""])
    for group, keys in (("values", settings.values), ("paths", settings.paths)):
        for key in (each for each in keys if each not in layout.used):
            hint = suggestion(key, layout.used & {*settings.values, *settings.paths})
            raise InputError(f"Setting '{group}.{key}': nothing uses {{{key}}}. {hint}")
    return max(ranks) + 1


def _needs(layout: Layout, settings: ProgramsSettings) -> Needs:
    groups, counts = settings.groups, layout.counts
    gpus = sum(counts[name] * layout.gpu_counts[name] for name in groups)
    cores = math.ceil(sum(counts[name] * groups[name].cores for name in groups))
    return Needs(
        memory_mb=200 + sum(counts[name] * groups[name].memory_mb for name in groups),
        minutes=settings.minutes,
        cores=cores,
        busy_cores=cores * settings.site.nodes,
        gpus=0 if settings.site.device == "cpu" else gpus,
        nodes=settings.site.nodes,
    )
