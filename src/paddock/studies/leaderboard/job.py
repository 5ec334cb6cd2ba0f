"""The job that drives one route: the user's evaluator and a server, both supervised."""

import dataclasses
import logging
import shutil
import subprocess
from pathlib import Path
from typing import Any

from paddock.driving.carla.server import Link
from paddock.driving.result_file import CRASHED
from paddock.driving.success import INTO_JUNCTION_M
from paddock.errors import InputError
from paddock.files import hash_json, write_json, write_versioned
from paddock.runtime.gpus import wait_for_gpu_slot
from paddock.runtime.process import ProcessFailed
from paddock.runtime.spec import ProcessSpec, SignOfLife, maths_threads
from paddock.runtime.supervised import add_server, supervisor_for
from paddock.runtime.supervisor import Supervisor
from paddock.store import recording
from paddock.store.steps import Result, Step
from paddock.studies.leaderboard import launcher
from paddock.studies.leaderboard.attempts import AGENT_FAILURES, Attempts, blank_record
from paddock.studies.leaderboard.kinds import RECORD_FILE, RECORD_FORMAT, Launch, RouteDetails

log = logging.getLogger(__name__)
_NAME = "evaluator"
_IS_TOO_OLD = "import sys; print(sys.version_info < (3, 8))"


def drive_route(step: Step) -> Result:
    recording.stop_watching_files()
    with supervisor_for(step) as supervisor:
        attempts = _add_evaluator(step, supervisor)
        try:
            record = supervisor.wait_until(lambda: _outcome(attempts, supervisor))
        except ProcessFailed as failure:
            # An evaluator that cannot even start is the site's fault, and says nothing of a route.
            if not attempts.has_connected:
                raise
            record = attempts.record() or _set_aside(step, supervisor, failure)
        attempts.keep_checkpoint(step.folder)
        record = _with_notes(step, record, attempts)
    write_versioned(step.folder / RECORD_FILE, RECORD_FORMAT, record)
    return Result(hash_json([record[key] for key in ("status", "scores", "infractions")]))


def _outcome(attempts: Attempts, supervisor: Supervisor) -> dict[str, Any] | None:
    if error := attempts.notes().get("hopeless"):
        story = f"The evaluator, its scenarios or the agent cannot be imported. {error}"
        raise ProcessFailed(story, supervisor.log_of(_NAME))
    return attempts.record()


def _set_aside(step: Step, supervisor: Supervisor, failure: ProcessFailed) -> dict[str, Any]:
    cause = str(failure).partition("\n")[0]
    warning = f"Route {step.settings['route']} is set aside, and scores 0: {cause}"
    supervisor.announce("route_set_aside", _NAME, route=step.settings["route"], warning=warning)
    log.warning("Warning: %s", warning)
    return blank_record(CRASHED) | {"sensors": [], "error": cause}


def _with_notes(step: Step, record: dict[str, Any], attempts: Attempts) -> dict[str, Any]:
    settings, notes = step.settings, {} if record["status"] == CRASHED else attempts.notes()
    points, of_points = notes.get("first_junction", (1, 1))
    completion = record["scores"]["score_route"]
    has_entered = completion >= 100 or completion > 100 * (points + INTO_JUNCTION_M) / of_points
    error = notes.get("agent_error") if record["status"] in AGENT_FAILURES else record.get("error")
    return record | {
        "error": error,
        "route_id": f"RouteScenario_{settings['route']}_rep{settings['repetition']}",
        "town_name": settings["town"],
        "scenario_types": settings["scenario_types"],
        "scenarios_skipped": notes.get("skipped", []),
        "meta": record["meta"] | {"entered_junction": has_entered, "attempts": attempts.count},
    }


def _add_evaluator(step: Step, supervisor: Supervisor) -> Attempts:
    details, settings = step.details_as(RouteDetails), step.settings
    launch, folder = details.launch, supervisor.private_folder / _NAME
    _require_recordable(launch)
    folder.mkdir()
    (routes := step.folder.absolute() / "route.xml").write_text(details.xml, encoding="utf-8")
    (scratch := supervisor.private_folder / "tmp").mkdir()
    output = step.folder.absolute() / "output"
    recording.start_recording(step, ignored=[supervisor.private_folder])
    agent = Path(settings["agent"] or step.after["agent"][0] / "agent/agent.py").absolute()
    named = {each: Path(each).absolute() for each in settings["arguments"] if _exists(each)}
    evaluator = ProcessSpec(
        _NAME,
        [launch.python, str(shutil.copy(launcher.__file__, folder)), str(folder)],
        maths_threads(step.cores)
        | {"TMPDIR": str(scratch)}
        | _variables(step, launch, routes, output),
        folder=launch.folder,
        container=launch.container,
        needs_paths=[e for e in (*launch.python_path, agent.parent, *named.values()) if e.exists()],
        gpus=wait_for_gpu_slot(supervisor, _NAME) if step.site.carla.render else (),
    )
    assert step.server
    link = Link.of(evaluator := add_server(supervisor, step.server, evaluator, 0))
    attempts = Attempts(folder, output, link, step.site, settings["timeout_s"])
    flags = {
        "host": link.host,
        "port": link.port,
        "traffic-manager-port": link.traffic_manager_port,
        "traffic-manager-seed": settings["traffic_manager_seed"],
        "timeout": settings["timeout_s"],
        "routes": routes,
        "agent": agent,
        # The evaluator works in its own folder, where a relative path would lead elsewhere.
        "agent-config": "+".join(str(named.get(each, each)) for each in settings["arguments"]),
        "track": settings["track"],
        "checkpoint": attempts.checkpoint_file,
        "debug-checkpoint": output / "live_results.txt",
    }
    given = launch.model_dump(mode="json", include={"script", "python_path"})
    given |= {"agent": str(agent), "traffic_manager_port": link.traffic_manager_port}
    arguments = [f"--{flag}={value}" for flag, value in flags.items()]
    write_json(folder / launcher.LAUNCH_FILE, given | {"arguments": arguments})
    sign_of_life = SignOfLife(attempts.turn, attempts.ailment)
    supervisor.add(
        dataclasses.replace(evaluator, before_start=attempts.begin, sign_of_life=sign_of_life)
    )
    return attempts


def _exists(word: str) -> bool:
    return 0 < len(word) < 255 and Path(word).exists()


def _variables(step: Step, launch: Launch, routes: Path, output: Path) -> dict[str, str]:
    """As the evaluators' own shell scripts set them."""
    usual = {
        "LEADERBOARD_ROOT": launch.script.parents[1],
        "SCENARIO_RUNNER_ROOT": launch.scenario_runner,
        "CARLA_ROOT": (step.site.carla.folder or launch.folder).absolute(),
        "ROUTES": routes,
    }
    own = {
        k: each.replace("{output}", str(output)) for k, each in step.settings["variables"].items()
    }
    return {key: str(each) for key, each in usual.items()} | own


def _require_recordable(launch: Launch) -> None:
    command = [launch.python, "-I", "-c", _IS_TOO_OLD]
    if not launch.container and b"True" in subprocess.run(command, capture_output=True).stdout:
        raise InputError(
            f"Setting 'evaluator.python': {launch.python} is older than 3.8, so paddock cannot see "
            "which code and weights the agent uses. Make its environment with Python 3.8 or newer."
        )
