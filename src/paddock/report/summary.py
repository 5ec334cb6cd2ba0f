"""The lines that end a run: its scores, and where its files are."""

from pathlib import Path

from paddock.experiment.files import read_json
from paddock.experiment.manifest import read_manifest

_DRIVERS = {"policy": "", "expert": "expert_", "blind follower": "blind_"}


def summarise(folder: Path) -> str:
    manifest, metrics = read_manifest(folder), read_json(folder / "metrics.json")
    assert manifest is not None
    scores = _SCORES[manifest["settings"]["study"]](metrics)
    lines = [f"{folder.name} is done.", "", *scores, "", f"In {folder}/:"]
    names = sorted([*manifest["files"], "manifest.json"])
    lines += ["  " + "  ".join(names[first : first + 4]) for first in range(0, len(names), 4)]
    if manifest["settings"]["study"] == "programs":
        step = folder / "steps" / next(iter(manifest["steps"]))
        output = manifest["settings"]["output_folder"] or step / "output"
        lines += ["", f"All output:  {output}", f"Logs:        {step / 'logs'}"]
    else:
        lines += ["", f"More films:  paddock play {folder.name}"]
        lines += [f"All curves:  tensorboard --logdir {folder}"]
    return "\n".join(lines)


def _driving_scores(metrics: dict[str, float]) -> list[str]:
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


def _returns(metrics: dict[str, float]) -> list[str]:
    return [
        f"Return over {metrics['episodes']} fresh episodes: {metrics['mean_return']:.1f} "
        f"± {metrics['return_deviation']:.1f} (random actions: {metrics['random_return']:.1f})"
    ]


def _all_metrics(metrics: dict[str, float]) -> list[str]:
    return [f"{key}: {value}" for key, value in metrics.items()] or ["It reports no metrics."]


_SCORES = {"driving": _driving_scores, "gymnasium": _returns, "programs": _all_metrics}
