"""The last step: the headline numbers, the pictures and the films."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from paddock.figures import save_figure
from paddock.files import hash_json, save_png
from paddock.runtime import heartbeat
from paddock.store.steps import Result, Step
from paddock.studies.morphology.measures import (
    Curves,
    cost_of_work,
    is_stable,
    percent_of_life_to_reach,
    upper_quartile,
)
from paddock.studies.morphology.pictures.plots import (
    plot_fitness,
    plot_learning,
    plot_lineage,
    plot_mechanics,
)
from paddock.studies.morphology.pictures.portraits import gallery
from paddock.studies.morphology.records import (
    Birth,
    Outcome,
    file_of,
    load,
    mean_fitness,
    outcomes_in,
    read_births,
    read_generation,
    store,
    survivors,
)
from paddock.studies.morphology.videos import film
from paddock.training.history import write_history

_RETRAINED = {
    "founders": "founder",
    "last generation": "final",
    "best": "best",
    "champion": "champion",
}
_MEASURES_FILE = "bodies.csv"
_GALLERY_COLUMNS = 6
_FILM_S = 10.0


def survey(step: Step) -> Result:
    generations = [read_generation(each) for each in step.earlier("generations")]
    bodies = {each["id"]: each for generation in generations for each in generation}
    retrained = {
        group: outcomes_in(step.earlier(group if group in step.after else "best"))
        for group in _RETRAINED
    }
    transfer: dict[str, list[Outcome]] = {}
    for each in outcomes_in(step.earlier("transfer")):
        transfer.setdefault(each["world"], []).append(each)
    best = [bodies[each.id] for each in read_births(step.after["ranking"][0])]
    stable = _measure_every_body(step, bodies.values())
    stable_percents = [100 * fmean(stable[each["id"]] for each in own) for own in generations]

    metrics = {f"{name}_fitness": mean_fitness(retrained[g]) for g, name in _RETRAINED.items()}
    metrics["champion_x_m"] = round(fmean(e.get("x_m", 0.0) for e in retrained["champion"]), 3)
    metrics |= _before_and_after(step, retrained, stable_percents)
    metrics |= {f"transfer_{task}_fitness": mean_fitness(each) for task, each in transfer.items()}
    metrics["bodies"] = len(bodies)
    metrics["bodies_failed"] = len(bodies) - len(survivors(bodies.values()))
    scores = {"champion": best[0]["id"], "retrained": retrained, "transfer": transfer}
    store(step.folder / "records.json", scores)

    files = ["records.json", _MEASURES_FILE, *_draw(step, generations, best, stable_percents)]
    files += _film(step, best, retrained["champion"], transfer)
    return Result(hash_json(metrics), metrics, files)


def _measure_every_body(step: Step, bodies: Iterable[Outcome]) -> dict[str, bool]:
    """Writes a row for each, and returns which are stable."""
    rows, stable = [], {}
    for each in bodies:
        heartbeat.beat()
        stable[each["id"]] = is_stable(Birth.read(_folder_of(step, each), each["id"]).genome)
        row: dict[str, Any] = {key: each.get(key) for key in ("id", "generation", "fitness")}
        rows.append(row | {"stable": int(stable[each["id"]]), "cost_of_work": cost_of_work([each])})
    write_history(step.folder, rows, _MEASURES_FILE)
    return stable


def _before_and_after(
    step: Step, retrained: dict[str, list[Outcome]], stable_percents: list[float]
) -> dict[str, float]:
    """The measures of the founders and of the last generation, where they are finite."""
    found, level = {}, upper_quartile(retrained["founders"])
    for group, generation in (("founders", 0), ("last generation", -1)):
        name, lives = _RETRAINED[group], retrained[group]
        found[f"{name}_stable_percent"] = stable_percents[generation]
        found[f"{name}_cost_of_work"] = cost_of_work(lives)
        if level is not None:
            curves = [None if "error" in each else _curves_of(step, each) for each in lives]
            found[f"{name}_learning_time_percent"] = percent_of_life_to_reach(level, curves)
    return {key: round(each, 3) for key, each in found.items() if math.isfinite(each)}


def _curves_of(step: Step, body: Outcome) -> Curves:
    heartbeat.beat()
    curves = load(_folder_of(step, body) / file_of("rewards", body["id"]))
    return {key: curves[key] for key in ("samples", "task")}


def _folder_of(step: Step, outcome: Outcome) -> Path:
    return step.folder.with_name(outcome["step"])


def _draw(
    step: Step,
    generations: Sequence[list[Outcome]],
    best: list[Outcome],
    stable_percents: list[float],
) -> list[str]:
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

    curves = [[_curves_of(step, each) for each in survivors(own)] for own in generations]
    figures = {
        "fitness": plot_fitness(generations),
        "lineage": plot_lineage(generations, best[0]),
        "baldwin": plot_learning(generations, curves),
        "mechanics": plot_mechanics(generations, stable_percents),
    }
    files = ["gallery.png"]
    for stem, figure in figures.items():
        files += save_figure(figure, step.folder, stem)
        heartbeat.beat()
    return files


def _film(
    step: Step, best: list[Outcome], champion: list[Outcome], transfer: dict[str, list[Outcome]]
) -> list[str]:
    """Each of the best in its first lifetime, and the champion in one that scored it."""
    films = {"champion.gif": [*survivors(champion), best[0]][0]}
    films |= {file_of("videos", each["id"]): each for each in best}
    for task, outcomes in transfer.items():
        for each in survivors(outcomes)[:1]:
            films[file_of("videos", f"{each['id']}_{task.replace(':', '.')}")] = each
    for index, (name, each) in enumerate(films.items()):
        film(Step.load(_folder_of(step, each)), each["id"], step.folder / name, _FILM_S)
        heartbeat.report_progress(index)
    return list(films)
