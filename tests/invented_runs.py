"""Sweeps and searches whose steps are given invented results, and so end at once."""

from pathlib import Path

from helpers import placed

from paddock.files import hash_json, write_json
from paddock.planning.search import awaited_trials
from paddock.report.members import Member
from paddock.report.publishing import publish
from paddock.report.sections import section_of
from paddock.store.builds import note_as_latest
from paddock.store.manifest import is_published
from paddock.store.steps import Result
from paddock.training.history import write_history


def finish(name, invent, overrides="", waves=1000):
    """`invent(step, settings)` gives a step's metrics. Returns the section, once all is done."""
    for _ in range(waves):
        target = placed(name, overrides)
        for run in target.members:
            note_as_latest(run.build)
            for step in (each for each in run.steps if not each.is_finished()):
                step.save()
                step.begin()
                metrics = invent(step, run.plan.settings)
                files = [each.name for each in step.folder.iterdir() if each.name in PUBLISHED]
                step.finish(Result(hash_json(metrics), metrics, files))
            if not is_published(run.build):
                publish(run.build)
        if not awaited_trials(target.plan):
            publish(target.build)
            return section_of(Member.read(target.build))
    return None


PUBLISHED = ("records.json", "validation.csv")


def of_test(step, returns):
    """The metrics and records of an evaluation on a Gymnasium task."""
    episodes = [{"index": at, "return": each, "length": 9} for at, each in enumerate(returns)]
    write_json(step.folder / "records.json", {"format": 2, "episodes": episodes})
    mean = sum(returns) / len(returns)
    return {"test_return": mean, "test_length": 100 - mean, "test_deviation": 0.0} | {
        "test_episodes": len(returns),
        "random_return": 0.0,
    }


def validated(step, score_at):
    """Those of a training whose validation score is `score_at(share of its samples)`."""
    rule, total = step.settings["validation"], step.settings["algo"]["total_samples"]
    rows, limits = [], dict(enumerate(rule["stop_below"], 1))
    for count, samples in enumerate(
        range(rule["every_samples"], total + 1, rule["every_samples"]), 1
    ):
        rows.append({"samples": samples, "return": score_at(samples / total)})
        if limits.get(count) is not None and max(e["return"] for e in rows) < limits[count]:
            break
    write_history(step.folder, rows, "validation.csv")
    return {"training_samples": samples} | ({"stopped_early": 1} if samples < total else {})


def write_experiment(name, text):
    Path(f"config/experiment/{name}.yaml").write_text(text)
