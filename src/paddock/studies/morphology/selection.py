"""Tournaments and rankings."""

from collections.abc import Sequence

import numpy as np

from paddock.studies.morphology.records import Outcome
from paddock.studies.morphology.settings import SelectionSettings


def scores_of(outcomes: Sequence[Outcome], settings: SelectionSettings) -> np.ndarray:
    """By (body, criterion). Higher is better, and a measure that a body lacks is the worst."""
    signs = {**dict.fromkeys(settings.maximise, 1), **dict.fromkeys(settings.minimise, -1)}
    return np.array(
        [
            [-np.inf if each[key] is None else sign * each[key] for key, sign in signs.items()]
            for each in outcomes
        ]
    )


def best_first(outcomes: Sequence[Outcome], settings: SelectionSettings) -> list[Outcome]:
    """By the first criterion."""
    return [outcomes[at] for at in (-scores_of(outcomes, settings)[:, 0]).argsort(stable=True)]


def best_on_average(lives: Sequence[Outcome], settings: SelectionSettings) -> list[str]:
    """The bodies' ids, by their means of the first criterion. One that has ever failed is last."""
    scores: dict[str, list[float]] = {}
    for each in lives:
        score = -np.inf if "error" in each else scores_of([each], settings)[0, 0]
        scores.setdefault(each["id"], []).append(score)
    return sorted(scores, key=lambda body: -np.mean(scores[body]))


def are_dominated(scores: np.ndarray) -> np.ndarray:
    """Whether another row is as good in every column, and better in one."""
    own, others = scores[:, None], scores[None]
    return np.any(np.all(others >= own, axis=2) & np.any(others > own, axis=2), axis=1)


def hold_tournament(
    pool: list[Outcome], settings: SelectionSettings, rng: np.random.Generator
) -> Outcome:
    """The parent is any entrant that no other beats. A `plain` one takes a loser out of `pool`."""
    count = settings.entrants
    if settings.entrants_percent:
        count = max(int(settings.entrants_percent * len(pool) / 100), 2)
    entrants = rng.integers(len(pool), size=count)
    have_lost = are_dominated(scores_of([pool[each] for each in entrants], settings))
    parent = pool[rng.choice(entrants[~have_lost])]
    if settings.tournament == "plain" and have_lost.any():
        del pool[entrants[have_lost][0]]
    return parent
