"""The last step: the headline numbers, the pictures and the films."""

from collections.abc import Sequence
from pathlib import Path

from paddock.figures import save_figure
from paddock.files import copy_file, hash_json, save_png
from paddock.runtime import heartbeat
from paddock.store.steps import Result, Step
from paddock.studies.morphology.pictures.plots import plot_fitness, plot_learning, plot_lineage
from paddock.studies.morphology.pictures.portraits import gallery
from paddock.studies.morphology.records import (
    Birth,
    Outcome,
    file_of,
    load,
    mean_fitness,
    outcomes_in,
    read_generation,
    store,
    survivors,
)
from paddock.studies.morphology.videos import film

_RETRAINED = {"founders": "founder", "last generation": "final", "best": "best"}
_GALLERY_COLUMNS = 6
_FILM_S = 10.0


def survey(step: Step) -> Result:
    generations = [read_generation(each) for each in step.earlier("generations")]
    bodies = {each["id"]: each for generation in generations for each in generation}
    retrained = {group: outcomes_in(step.earlier(group)) for group in _RETRAINED}
    transfer: dict[str, list[Outcome]] = {}
    for each in outcomes_in(step.earlier("transfer")):
        transfer.setdefault(each["world"], []).append(each)
    best = [bodies[each["id"]] for each in retrained["best"]]

    metrics = {f"{name}_fitness": mean_fitness(retrained[g]) for g, name in _RETRAINED.items()}
    metrics["champion_fitness"] = mean_fitness(retrained["best"][:1])
    metrics["champion_x_m"] = retrained["best"][0].get("x_m", 0.0)
    metrics |= {f"transfer_{task}_fitness": mean_fitness(each) for task, each in transfer.items()}
    metrics["bodies"] = len(bodies)
    metrics["bodies_failed"] = len(bodies) - len(survivors(bodies.values()))
    scores = {"champion": best[0]["id"], "retrained": retrained, "transfer": transfer}
    store(step.folder / "records.json", scores)

    files = ["records.json", *_draw(step, generations, best), *_film(step, best, transfer)]
    return Result(hash_json(metrics), metrics, files)


def _folder_of(step: Step, outcome: Outcome) -> Path:
    return step.folder.with_name(outcome["step"])


def _draw(step: Step, generations: Sequence[list[Outcome]], best: list[Outcome]) -> list[str]:
    def curve(body: Outcome) -> dict[str, list]:
        heartbeat.beat()
        curves = load(_folder_of(step, body) / file_of("rewards", body["id"]))
        return {key: curves[key] for key in ("samples", "task")}

    def tiles(bodies: list[Outcome]) -> list:
        return [
            (
                Birth.read(_folder_of(step, each), each["id"]).genome,
                f"{each['id']}  {each['mutation'] or 'founder'}  {each['fitness']:,.0f}",
            )
            for each in bodies[:_GALLERY_COLUMNS]
        ]

    by_id = {each["id"]: each for generation in generations for each in generation}
    ancestors = [by_id[each] for each in best[0]["lineage"].split("/")]
    # If the line is too long for a row, its two ends are shown.
    del ancestors[_GALLERY_COLUMNS // 2 : -_GALLERY_COLUMNS // 2]
    rows = {
        "Some founders, with their fitness": tiles(survivors(generations[0])),
        "Some of the last generation": tiles(survivors(generations[-1])),
        "The best": tiles(best),
        "From its founder to the champion": tiles(ancestors),
    }
    save_png(gallery(rows), step.folder / "gallery.png")

    curves = [list(map(curve, survivors(each))) for each in generations]
    figures = {
        "fitness": plot_fitness(generations),
        "lineage": plot_lineage(generations, best[0]),
        "baldwin": plot_learning(generations, curves),
    }
    files = ["gallery.png"]
    for stem, figure in figures.items():
        files += save_figure(figure, step.folder, stem)
        heartbeat.beat()
    return files


def _film(step: Step, best: list[Outcome], transfer: dict[str, list[Outcome]]) -> list[str]:
    """Each of the best in its own lifetime, and the first of them in each test task."""
    films = {file_of("videos", each["id"]): each for each in best}
    for task, outcomes in transfer.items():
        for each in survivors(outcomes)[:1]:
            films[file_of("videos", f"{each['id']}_{task.replace(':', '.')}")] = each
    for index, (name, each) in enumerate(films.items()):
        film(Step.load(_folder_of(step, each)), each["id"], step.folder / name, _FILM_S)
        heartbeat.report_progress(index)
    copy_file(step.folder / next(iter(films)), step.folder / "champion.gif")
    return ["champion.gif", *films]
