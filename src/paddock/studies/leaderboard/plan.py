"""The steps of a leaderboard experiment: one for each route and repetition, and their merger."""

from pathlib import Path
from typing import Any

from paddock.config.settings import SiteSettings
from paddock.config.validation import expand_home
from paddock.driving.carla.server import SERVE_IN_TURN, require_servers
from paddock.errors import InputError
from paddock.files import hash_json
from paddock.store.needs import Needs, expects_gpus
from paddock.store.plans import Plan, Planner
from paddock.store.sources import find_model
from paddock.store.steps import MODULES, Step
from paddock.studies.driving.plan import NOT_REPEATABLE
from paddock.studies.leaderboard.checkout import locate, require_scenarios
from paddock.studies.leaderboard.kinds import EXPORT, MERGE, ROUTE, Launch, RouteDetails
from paddock.studies.leaderboard.routes import read_selection
from paddock.studies.leaderboard.settings import LeaderboardSettings

_MOST_JOBS = 20_000
_MOST_REPETITIONS = 1000


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = LeaderboardSettings.parse(composed)
    agent, job, site = settings.agent, settings.job, settings.site
    launch, routes = locate(settings.evaluator, site), read_selection(settings.routes)
    require_scenarios(launch, {name for route in routes for name in route.scenario_types})
    require_servers(site, 1)
    if len(routes) * settings.repetitions > _MOST_JOBS:
        raise InputError(f"Routes times repetitions may be at most {_MOST_JOBS:,}. Ask for fewer.")

    renders = bool(agent.file) if agent.gpu is None else agent.gpu
    carla = site.carla.model_copy(update={"render": renders or site.carla.render})
    planner = Planner(steps_folder, site.model_copy(update={"carla": carla}))
    export = _plan_export(planner, settings)
    read = _what_a_route_reads(settings, launch) | {"renders": carla.render}
    gpus = int(carla.render and expects_gpus(site))
    needs = Needs(job.memory_mb, job.minutes, job.cores, gpus=gpus)
    steps = [
        planner.add(
            ROUTE,
            read
            | {"route": route.id, "town": route.town, "scenario_types": route.scenario_types}
            | {"xml": hash_json(route.xml), "repetition": repetition}
            | {"traffic_manager_seed": settings.seed * _MOST_REPETITIONS + repetition},
            needs,
            RouteDetails(launch=launch, xml=route.xml),
            files={MODULES: [agent.file]} if agent.file else {},
            after={"agent": export},
            label=f"{route.id}, repetition {repetition}",
            is_intermediate=True,
            server=SERVE_IN_TURN,
            reads_anywhere=True,
            not_repeatable=NOT_REPEATABLE,
        )
        for route in routes
        for repetition in range(settings.repetitions)
    ]
    planner.add(MERGE, {}, Needs(memory_mb=500, minutes=1), after={"routes": steps})
    return Plan(settings, [], planner.own)


def _plan_export(planner: Planner, settings: LeaderboardSettings) -> list[Step]:
    agent, evaluator = settings.agent, settings.evaluator
    if agent.model:
        if evaluator.container and "PADDOCK_PYTHON" not in evaluator.variables:
            raise InputError(
                "The policy needs paddock inside evaluator.container. Set "
                "evaluator.variables.PADDOCK_PYTHON to a Python in the image that has it."
            )
        model = find_model("agent.model", "model", agent.model, planner.steps_folder.parent)
        needs = Needs(memory_mb=2000, minutes=1)
        return [planner.add(EXPORT, {}, needs, is_intermediate=True, **model._asdict())]
    if not agent.file:
        raise InputError(
            "Set agent.file to a leaderboard agent, or agent.model to a driving experiment's name."
        )
    if agent.file.suffix != ".py" or not agent.file.is_file():
        raise InputError(f"Setting 'agent.file': there is no Python file {agent.file}.")
    if "." in agent.file.stem:
        raise InputError(
            f"Setting 'agent.file': the evaluator would take {agent.file.name} only up to its "
            "first dot, and import another file. Rename it."
        )
    return []


def _what_a_route_reads(settings: LeaderboardSettings, launch: Launch) -> dict[str, Any]:
    agent, evaluator = settings.agent, settings.evaluator
    places = launch.script, launch.scenario_runner, *evaluator.python_path, launch.python
    return {
        "agent": agent.file and str(agent.file),
        # Under this name, a folder that it names counts as an input.
        "arguments": [_without_tilde(each) for each in agent.config.split("+")],
        "track": agent.track,
        "variables": evaluator.variables,
        "timeout_s": evaluator.timeout_s,
        # Hashed, as the whole of a checkout is no input. The modules that it uses are recorded.
        "evaluator": hash_json([*map(str, places), launch.container and launch.container.image]),
        "carla": _carla_release(settings.site),
    }


def _carla_release(site: SiteSettings) -> str | None:
    """So that no mean is over two releases. A packaged CARLA names its own in this file."""
    if site.carla.folder:
        file = site.carla.folder / "VERSION"
        return file.read_text(errors="replace").strip() if file.is_file() else None
    return site.containers.carla.image if site.containers.carla else None


def _without_tilde(word: str) -> str:
    return str(expand_home(Path(word))) if word.startswith("~/") else word
