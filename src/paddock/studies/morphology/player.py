"""`paddock play`: film a body of any finished generation, also while the evolution goes on."""

from paddock.errors import InputError
from paddock.store.builds import Build, latest_build
from paddock.store.manifest import is_published, published_steps, require_manifest
from paddock.store.recording import use_modules_of
from paddock.store.steps import RESULTS, Step, steps_on_disk
from paddock.studies.morphology.records import load, read_generation, survivors
from paddock.studies.morphology.selection import best_first
from paddock.studies.morphology.settings import SelectionSettings
from paddock.studies.morphology.videos import film
from paddock.studies.playing import Films, Request


def play(request: Request) -> Films:
    request.refuse_other_drivers()
    lifetimes, body = find_body(_run_of(request.name), request.body)
    use_modules_of(lifetimes)
    for index in request.chosen(lifetimes.settings["lifetime"]["evaluation_episodes"], "episode"):
        path = request.path(f"{body}_episode{index}")
        fitness = film(lifetimes, body, path, request.duration_s, index, request.seed)
        yield path, f"fitness {fitness:.1f}"


def _run_of(name: str) -> Build:
    if build := latest_build(RESULTS / name):
        return build
    generations = [each.folder for each in published_steps(name, "generation")]
    return Build(RESULTS / name, "", require_manifest(name)["settings"], own=generations)


def find_body(run: Build, body_id: str | None) -> tuple[Step, str]:
    """The step in which it lived, and its id, by default the champion's or the best's so far."""
    steps = steps_on_disk([each for each in run.own if each.name.startswith("generation-")])
    bodies = {
        each["id"]: each for one in steps if one.is_finished() for each in read_generation(one)
    }
    if not (alive := survivors(bodies.values())):
        raise InputError(f"{run.name} has no finished generation to film yet.")
    if not body_id and is_published(run):
        body_id = load(run.folder / "records.json")["champion"]
    if not body_id:
        body_id = best_first(alive, SelectionSettings.parse(run.settings["selection"]))[0]["id"]
    if body_id not in bodies:
        raise InputError(
            f"There is no body '{body_id}'. The ids go from {min(bodies)} to {max(bodies)}."
        )
    if error := bodies[body_id].get("error"):
        raise InputError(f"Body {body_id} failed, and has no policy. {error}")
    return Step.load(steps[0].folder.with_name(bodies[body_id]["step"])), body_id
