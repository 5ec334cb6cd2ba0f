"""The neuroevolution study, and how its results are shown."""

from paddock.studies.neuroevolution.plan import plan
from paddock.studies.presentation import (
    EPISODE_METRICS,
    TASK_KEYS,
    Presentation,
    Published,
    Results,
    Table,
    films_and_curves,
    returns_of,
    worst_episodes,
)
from paddock.studies.study import Metrics, Score, Study

_VERDICTS = {None: "", 0: ", short of its target", 1: ", at its target"}
_COLUMNS = {
    "test_return": ("Return", ",.5g"),
    "test_deviation": ("Deviation", ",.5g"),
    "generations": ("Generations", ",d"),
    "training_samples": ("Samples", ",d"),
    "members_failed": ("Failed members", ",d"),
}


def present(results: Results) -> Presentation:
    metrics, task = results.metrics, results.settings["env"]["id"]
    returns = Table(
        "returns",
        f"The champion in {metrics['test_episodes']} fresh episodes of {task}, and its search.",
        dict(_COLUMNS.values()),
        [[metrics[key] for key in _COLUMNS]],
    )
    verdict = _VERDICTS[metrics.get("target_reached")]
    return Presentation(
        f"In {task}, the champion's return is {metrics['test_return']:,.5g}. The search stopped "
        f"after generation {metrics['generations']:,}{verdict}.",
        [returns, worst_episodes(results)],
        {"fitness.png": "Return by generation.", "network.png": "The champion's network."},
        _published(results),
        hints=films_and_curves(results),
    )


def _published(results: Results) -> Published:
    settings = results.settings
    if (strategy := settings["strategy"]["name"]) == "neat":
        url = "https://github.com/jinPrelude/pyNeat"
        return Published("pyNeat", url, "It publishes no figures, and has its own NEAT.")
    source = "simple-es", "https://github.com/jinPrelude/simple-es"
    if not (settings["env"]["id"].startswith("CartPole") and settings["env"]["hide"]):
        return Published(*source, "It publishes figures only for CartPole without velocities.")
    theirs = "500" if settings["policy"]["recurrent"] else "about 60"
    return Published(
        *source,
        "The task and the kind of network are the same. Theirs is read from one plot of "
        "training, and ours is of episodes that the search never saw.",
        [
            ("Return", theirs, f"{results.metrics['test_return']:,.5g}"),
            ("Strategy", "simple_evolution", strategy),
        ],
    )


STUDY = Study(
    "Neuroevolution",
    plan,
    Score("test_return"),
    present,
    curve=("generation", "return/mean"),
    player="paddock.studies.neuroevolution.player:play",
    metrics=Metrics(
        ["test_return"], others=(*_COLUMNS, *EPISODE_METRICS, "validation_return", "target_reached")
    ),
    test_keys=TASK_KEYS,
    episode_scores=returns_of,
)
