"""The study of any Gymnasium task, and how its results are shown."""

from paddock.studies.gymnasium.plan import plan
from paddock.studies.presentation import (
    EPISODE_METRICS,
    LEARNING_METRICS,
    TASK_KEYS,
    Presentation,
    Published,
    Results,
    Table,
    ancestry,
    films_and_curves,
    returns_of,
    worst_episodes,
)
from paddock.studies.study import Metrics, Score, Study

_ZOO = "RL Baselines3 Zoo", "https://github.com/DLR-RM/rl-baselines3-zoo"
_CLEAN_RL = "CleanRL", "https://github.com/vwxyzjn/cleanrl"
# By task and learner: the source, its return, and its samples.
_YARDSTICKS = {
    ("Pendulum", "sac"): (_ZOO, "-157", 20_000),
    ("Pendulum", "ppo"): (_ZOO, "-172", 100_000),
    ("Hopper", "ppo"): (_CLEAN_RL, "2,383 ± 272", 1_000_000),
}


def present(results: Results) -> Presentation:
    metrics, task = results.metrics, results.settings["env"]["id"]
    returns = Table(
        "returns",
        f"Means over {metrics['test_episodes']} fresh episodes of {task}.",
        {"Actions": "", "Return": ",.5g", "Deviation": ",.5g", "Length": ",.1f"},
        [
            ["Policy", *(metrics[f"test_{key}"] for key in ("return", "deviation", "length"))],
            ["Random", metrics["random_return"], None, None],
        ],
    )
    return Presentation(
        f"In {task}, the policy's return is {metrics['test_return']:,.5g}, beside "
        f"{metrics['random_return']:,.5g} for random actions.{ancestry(metrics)}",
        [returns, worst_episodes(results)],
        {
            "learning_curve.png": "Return in training.",
            "validation_curve.png": "Return on the validation episodes, during training.",
        },
        _published(results),
        hints=films_and_curves(results),
    )


def _published(results: Results) -> Published | None:
    settings, metrics = results.settings, results.metrics
    key = settings["env"]["id"].partition("-v")[0], settings["algo"]["name"]
    if key not in _YARDSTICKS or "training_samples" not in metrics:
        return None
    source, their_return, their_samples = _YARDSTICKS[key]
    samples = metrics.get("cumulative_samples", metrics["training_samples"])
    return Published(
        *source,
        "The learner is of the same kind. Its settings and the task's version may differ.",
        [
            ("Return", their_return, f"{metrics['test_return']:,.5g}"),
            ("Samples", f"{their_samples:,}", f"{samples:,}"),
        ],
    )


STUDY = Study(
    "Gymnasium task",
    plan,
    Score("test_return"),
    present,
    curve=("samples", "episode/return"),
    player="paddock.studies.gymnasium.player:play",
    metrics=Metrics(["test_return"], others=(*LEARNING_METRICS, *EPISODE_METRICS, "random_return")),
    test_keys=TASK_KEYS,
    episode_scores=returns_of,
)
