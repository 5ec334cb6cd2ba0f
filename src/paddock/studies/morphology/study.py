"""The morphology study, and how its results are shown."""

from paddock.studies.morphology.plan import plan
from paddock.studies.presentation import Failures, Presentation, Published, Results, Table
from paddock.studies.study import Metrics, Score, Study

_GROUPS = {
    "Founders": "founder",
    "Last generation": "final",
    "The candidates for champion": "best",
    "Champion": "champion",
}
_MEASURES = {
    "Learning time (%)": "learning_time_percent",
    "Passively stable (%)": "stable_percent",
    "Cost of work": "cost_of_work",
}
_THEIR_GAINS = {"FT": "about 3", "VT": "about 3", "MVT": "about 2"}


def present(results: Results) -> Presentation:
    metrics, tasks = results.metrics, dict.fromkeys(results.settings["transfer"]["tasks"])
    fitness = Table(
        "fitness",
        "Mean fitness after learning again from scratch, with fresh seeds. A failure counts as 0.",
        {"Bodies": "", "Fitness": ",.1f"},
        [[name, metrics[f"{key}_fitness"]] for name, key in _GROUPS.items()],
    )
    measures = Table(
        "measures",
        "Learning time is the share of a lifetime spent in reaching the founders' upper quartile.",
        {"Measure": "", "Founders": ",.1f", "Last generation": ",.1f"},
        [
            [name, metrics.get(f"founder_{key}"), metrics.get(f"final_{key}")]
            for name, key in _MEASURES.items()
        ],
    )
    transfer = Table(
        "transfer",
        "The best bodies in the test tasks, each learnt from scratch.",
        {"Task": "", "Fitness": ",.1f"},
        [[task, metrics[key]] for task in tasks if (key := f"transfer_{task}_fitness") in metrics],
    )
    return Presentation(
        f"Retrained, the last generation's fitness is {metrics['final_fitness']:,.1f}, beside "
        f"{metrics['founder_fitness']:,.1f} for the founders.",
        [fitness, measures, *[transfer] * bool(transfer.rows)],
        {
            "champion.gif": "The champion, in the first of the lifetimes that score it.",
            "fitness.png": "Fitness by generation.",
            "gallery.png": "Founders, descendants and the champion's line.",
            "lineage.png": "Who descends from whom.",
            "baldwin.png": "How fast each generation learns.",
            "mechanics.png": "Passive stability and the cost of work.",
        },
        _published(results),
        Failures(int(metrics["bodies_failed"]), int(metrics["bodies"]), "bodies"),
        {"A video of any body": f"paddock play {results.folder.name} --body ID"},
    )


def _published(results: Results) -> Published:
    settings, metrics = results.settings, results.metrics
    founders = metrics["founder_fitness"]
    gain = f"{metrics['final_fitness'] / founders:.1f}" if founders > 0 else "undefined"
    return Published(
        "DERL, Gupta et al. 2021",
        "https://github.com/agrimgupta92/derl",
        "Fitness itself cannot be compared, as MuJoCo's version differs. Theirs is of training "
        "episodes, and ours of separate ones. Their gain is from summaries, and was not checked "
        "against the paper's text.",
        [
            ("Fitness over the founders'", _THEIR_GAINS.get(settings["world"], "none"), gain),
            ("Bodies", "4,000", f"{metrics['bodies']:,}"),
            ("Samples in a lifetime", "5,000,000", f"{settings['algo']['total_samples']:,}"),
        ],
    )


STUDY = Study(
    "Morphology",
    plan,
    Score("final_fitness"),
    present,
    player="paddock.studies.morphology.player:play",
    metrics=Metrics(
        ["final_fitness", "*_fitness", "champion_x_m", "*_stable_percent"],
        ["bodies_failed", "*_cost_of_work", "*_learning_time_percent"],
        ["bodies"],
    ),
    test_keys=("world",),
)
