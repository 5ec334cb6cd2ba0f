"""The lines that end a run: its scores, and where its files are."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from paddock.experiment.files import read_json
from paddock.experiment.manifest import published_step, read_manifest

Manifest = dict[str, Any]
_DRIVERS = {"policy": "", "expert": "expert_", "blind follower": "blind_"}


def summarise(folder: Path) -> str:
    manifest = read_manifest(folder)
    assert manifest is not None
    scores, hints = _BY_STUDY[manifest["settings"]["study"]]
    names = sorted({_briefly(name) for name in [*manifest["files"], "manifest.json"]})
    files = ["  " + "  ".join(names[first : first + 4]) for first in range(0, len(names), 4)]
    lines = [f"{folder.name} is done.", "", *scores(folder), "", f"In {folder}/:", *files]
    return "\n".join([*lines, "", *hints(folder, manifest)])


def _briefly(name: str) -> str:
    """A folder stands for its files, and `round_N.json` for each round's."""
    return re.sub(r"_\d+\.json$", "_N.json", re.sub("/.*", "/", name))


def _driving_scores(folder: Path) -> list[str]:
    metrics = read_json(folder / "metrics.json")
    routes = f"{metrics['routes']} routes"
    return [
        f"{routes:<16}{'driving score':>14}{'route completion':>18}{'penalty':>9}",
        *(
            f"{name:<16}{metrics[f'{prefix}driving_score']:>14.1f}"
            f"{metrics[f'{prefix}route_completion']:>18.1f}"
            f"{metrics[f'{prefix}infraction_penalty']:>9.2f}"
            for name, prefix in _DRIVERS.items()
        ),
    ]


def _returns(folder: Path) -> list[str]:
    metrics = read_json(folder / "metrics.json")
    return [
        f"Return over {metrics['episodes']} fresh episodes: {metrics['mean_return']:.1f} "
        f"± {metrics['return_deviation']:.1f} (random actions: {metrics['random_return']:.1f})"
    ]


def _test_return(folder: Path) -> list[str]:
    metrics = read_json(folder / "metrics.json")
    verdicts = {None: "", 0: ", short of the target", 1: ", at the target"}
    return [
        f"Return over {metrics['test_episodes']} fresh episodes: {metrics['test_return']:.1f} "
        f"± {metrics['test_deviation']:.1f}",
        f"It stopped after generation {metrics['generations']:,} and "
        f"{metrics['training_steps']:,} steps{verdicts[metrics.get('target_reached')]}.",
    ]


def _certificate(folder: Path) -> list[str]:
    from paddock.pac_bayes.bounds import rounded_up  # SciPy is slow to load.

    metrics = read_json(folder / "metrics.json")
    lines = [
        f"With probability {1 - metrics['delta']:g}, the expected cost is at most "
        f"{rounded_up(metrics['bound'])}, from {metrics['environments']:,} environments.",
        f"In {metrics['test_environments']:,} fresh ones it is {metrics['test_cost']:.4f} "
        f"± {metrics['test_error']:.4f}.",
    ]
    if "untrained_bound" in metrics:
        cost, bound = metrics["untrained_test_cost"], metrics["untrained_bound"]
        lines.append(f"A policy from the untrained prior costs {cost:.4f}.")
        lines.append(f"The best posterior over such policies has the bound {rounded_up(bound)}.")
    if failed := metrics["failed_rollouts"] + metrics["test_failed_rollouts"]:
        lines.append(f"{failed:,} rollouts failed, and each costs 1.")
    return lines


def _all_metrics(folder: Path) -> list[str]:
    metrics = read_json(folder / "metrics.json")
    return [f"{key}: {value}" for key, value in metrics.items()] or ["It reports no metrics."]


def _success_rates(folder: Path) -> list[str]:
    return (folder / "success_rates.md").read_text().splitlines()


def _films_and_curves(folder: Path, _manifest: Manifest) -> list[str]:
    return [
        f"More films:  paddock play {folder.name}",
        f"All curves:  tensorboard --logdir {folder}",
    ]


def _more_bodies(folder: Path, _manifest: Manifest) -> list[str]:
    return [f"Film any body:  paddock play {folder.name} --body ID"]


def _output_and_logs(folder: Path, manifest: Manifest) -> list[str]:
    step = folder / "steps" / next(iter(manifest["steps"]))
    output = manifest["settings"]["output_folder"] or step / "output"
    return [f"All output:  {output}", f"Logs:        {step / 'logs'}"]


def _episodes(folder: Path, _manifest: Manifest) -> list[str]:
    return [f"Episodes:  {published_step(folder.name, 'inventory').context['data']}"]


_BY_STUDY: dict[str, tuple[Callable[..., list[str]], Callable[..., list[str]]]] = {
    "driving": (_driving_scores, _films_and_curves),
    "gymnasium": (_returns, _films_and_curves),
    "programs": (_all_metrics, _output_and_logs),
    "collection": (_all_metrics, _episodes),
    "imitation": (_success_rates, _films_and_curves),
    "morphology": (_all_metrics, _more_bodies),
    "neuroevolution": (_test_return, _films_and_curves),
    "pac_bayes": (_certificate, _films_and_curves),
}
