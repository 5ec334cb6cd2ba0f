"""Give an experiment the settings of the learner that it names, and none of another's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from paddock.algos.choice import name_in, settings_class
from paddock.config.compose import compose, compose_with_choices
from paddock.config.overrides import as_typed

_FAMILIES = ("ppo", "sac", "own")


def compose_for_learner(config_folder: Path, experiment: str, overrides: str) -> dict[str, Any]:
    """`algo.name` alone chooses the file in `config/algo/`, and with it the tuned settings."""
    composed, choices = compose_with_choices(config_folder, experiment, overrides)
    if (name := name_in(composed)) and choices.get("algo") in _FAMILIES:
        family = settings_class(name).family
        if family != choices["algo"]:
            chosen = f"{overrides} algo={family} algo.name={as_typed(name)}"
            return compose(config_folder, experiment, chosen)
    return composed


def without_others_settings(
    composed: dict[str, Any], rivals: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """In a sweep of several learners, a key under `algo` is for those that have it."""
    if not (name := name_in(composed)):
        return dict(composed)
    others = {
        key for e in filter(None, map(name_in, rivals)) for key in settings_class(e).model_fields
    }
    foreign = others - settings_class(name).model_fields.keys()
    return composed | {"algo": {k: v for k, v in composed["algo"].items() if k not in foreign}}
