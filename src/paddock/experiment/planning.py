"""Turn an experiment's name into steps on disk, for Snakemake to run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paddock.experiment.compose import compose
from paddock.experiment.errors import InputError, suggestion
from paddock.experiment.manifest import is_published, read_manifest
from paddock.experiment.provenance import code_version
from paddock.experiment.settings import ExperimentSettings, flatten
from paddock.experiment.steps import RESULTS, Step


@dataclass(frozen=True)
class Plan:
    """A study's answer to "what does this experiment need?"."""

    settings: ExperimentSettings
    shared: list[Step]
    """Steps that other experiments may use too."""
    own: list[Step]
    """The experiment's own steps, in order. Their files and metrics are published."""


Study = Callable[[Path, dict[str, Any]], Plan]
"""Takes the folder for the experiment's steps, and its composed settings."""


def overrides_from(config: Mapping[str, Any]) -> str:
    """The overrides in Snakemake's `--config`, which has no other use here."""
    if stray := [f"{key}={value}" for key, value in config.items() if key != "hydra"]:
        raise InputError(f'Settings go inside one value: --config hydra="{" ".join(stray)}".')
    return str(config.get("hydra") or "")


def prepare(
    name: str, overrides: str, studies: Mapping[str, Study], tell: Callable[[str], None]
) -> Step:
    """Validate experiment `name`, describe its steps on disk, and return the publishing step."""
    folder = RESULTS / name
    composed = compose(Path("config"), name, overrides)
    study = str(composed.get("study", ""))
    if study not in studies:
        raise InputError(
            f"Setting 'study' is '{study}'. {suggestion(study, studies)} "
            "An experiment usually takes it from another, with `defaults: [PPO_000]`."
        )
    plan = studies[study](folder / "steps", composed)

    settings = plan.settings.plain()
    site = settings.pop("site")
    publish = Step.plan(
        folder / "steps" / "publish",
        settings,
        after={"shared": plan.shared, "own": plan.own},
        context={"site": site},
    )
    steps = [*plan.shared, *plan.own]
    for step in steps:
        step.save()
        if not step.is_finished():
            step.result_file.unlink(missing_ok=True)

    if stale := [s for s in steps if s.result_file.exists() and s.result().code != code_version()]:
        tell(
            f"{name}: paddock's code has changed since {len(stale)} of its steps ran. They are "
            f"kept. To start afresh, delete {folder} and {RESULTS / 'routes'}."
        )

    # Snakemake looks no further if `done` is newer than its inputs, even if they are missing
    # or belong to other settings. So the publishing step's description serves as a stamp.
    if not (is_published(publish) and all(step.result_file.exists() for step in steps)):
        publish.save()
        publish.description.touch()
        if changes := _changes(folder, settings):
            tell(f"{name}: settings changed since the last result: {', '.join(changes)}")
    return publish


def _changes(folder: Path, settings: dict[str, Any]) -> list[str]:
    manifest = read_manifest(folder)
    if manifest is None:
        return []
    old, new = flatten(manifest["settings"]), flatten(settings)
    return [
        f"{key} {old.get(key)} -> {new.get(key)}"
        for key in sorted(old | new)
        if old.get(key) != new.get(key)
    ]
