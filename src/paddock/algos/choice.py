"""The learner that `algo.name` chooses, and the settings of an experiment that has one."""

import ast
import functools
import traceback
from collections.abc import Mapping
from typing import Annotated, Any, Self, cast

from pydantic import Discriminator, Tag, create_model, model_validator

from paddock.algos.settings import AlgoSettings, PPOSettings, SACSettings
from paddock.config.factories import resolve
from paddock.config.settings import ExperimentSettings
from paddock.config.user_modules import source_files
from paddock.config.validation import Settings, UserPath
from paddock.config.validators import bad_setting, tag_by_name
from paddock.envs.settings import PoolSettings
from paddock.errors import InputError, blaming

BUILT_IN: dict[str, type[AlgoSettings]] = {"ppo": PPOSettings, "sac": SACSettings}


def learner_class(name: str) -> Any:
    """A subclass of `Learner`. Loading it loads torch."""
    if name in BUILT_IN:
        return resolve(f"paddock.algos.{name}:{name.upper()}")
    source_files({"algo.name": name})  # It explains a missing module, and a syntax error.
    try:
        with blaming("Setting 'algo.name'"):
            kind = resolve(name)
    except InputError:
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)
        line = next(e for e in reversed(place) if e.name == "<module>")
        raise InputError(
            f"Setting 'algo.name': {line.filename} fails in line {line.lineno}: {error!r}"
        ) from None
    if not (isinstance(kind, type) and issubclass(kind, resolve("paddock.algos.learner:Learner"))):
        raise InputError(
            f"Setting 'algo.name': {name} must be a subclass of paddock.Learner or paddock.PPO."
        )
    return kind


def settings_class(name: str) -> type[AlgoSettings]:
    if name in BUILT_IN:
        return BUILT_IN[name]
    kind = learner_class(name)
    if missing := sorted(kind.__abstractmethods__):
        raise InputError(f"Setting 'algo.name': {name} must define {' and '.join(missing)}.")
    base = next(each for each in kind.__mro__ if each.__module__.startswith("paddock."))
    if base.Settings.family != "own" and kind.make_actor is not base.make_actor:
        raise InputError(
            f"Setting 'algo.name': {name} has a make_actor, which only a paddock.Learner can. For "
            f"layers of your own in {base.__name__}, set algo.network.encoder."
        )
    if not (isinstance(kind.Settings, type) and issubclass(kind.Settings, base.Settings)):
        raise InputError(
            f"Setting 'algo.name': write the settings of {name} as "
            f"`class Settings(paddock.{base.__name__}.Settings):`."
        )
    return kind.Settings


def name_in(values: Mapping[str, Any]) -> str | None:
    """Of the learner in an experiment's settings, if they name a possible one."""
    name = algo.get("name") if isinstance(algo := values.get("algo"), Mapping) else None
    return name if isinstance(name, str) and (name in BUILT_IN or ":" in name) else None


def depends_on_total(algo: AlgoSettings) -> bool:
    """Whether its updates would be others in a longer training.

    The user's learner is taken to, if its code so much as mentions the total or the progress.
    """
    trees = (ast.parse(path.read_bytes()) for path in source_files({"algo.name": algo.name}))
    return algo.schedule != "constant" or any(
        (isinstance(node, ast.Attribute) and node.attr in ("total_samples", "progress"))
        or (isinstance(node, ast.Constant) and node.value == "total_samples")
        for tree in trees
        for node in ast.walk(tree)
    )


class HasAlgo(Settings):
    algo: Annotated[
        Annotated[PPOSettings, Tag("<ppo>")] | Annotated[SACSettings, Tag("<sac>")],
        Discriminator(
            tag_by_name("ppo"),
            custom_error_type="algo",
            custom_error_message="It must hold `key: value` lines",
        ),
    ] = PPOSettings()

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """With the user's learner, `algo` has the type of that class's `Settings`."""
        name = name_in(values)
        if not name and isinstance(algo := values.get("algo"), Mapping) and "name" in algo:
            raise InputError(
                f"Setting 'algo.name' should be ppo, sac or your own module:Class, as td3:TD3 is "
                f"for the class TD3 in td3.py. It is {algo['name']!r}."
            )
        if name is None or name in BUILT_IN:
            return super().parse(values)
        kind = settings_class(name)
        foreign = {key for each in BUILT_IN.values() for key in each.model_fields}
        if stray := [
            f"algo.{key}" for key in values["algo"] if key in foreign - {*kind.model_fields}
        ]:
            raise InputError(
                f"{name} has no setting {', '.join(stray)}. Add it to its Settings, remove it from "
                f'the experiment, or add the override "~{" ~".join(stray)}".'
            )
        return cast(Self, super(HasAlgo, _with_algo(cls, kind)).parse(values))


@functools.cache
def _with_algo(base: Any, algo: type[AlgoSettings]) -> Any:
    return create_model(base.__name__, __base__=base, algo=(algo, ...))


def parse_algo(values: Mapping[str, Any]) -> AlgoSettings:
    return HasAlgo.parse({"algo": values}).algo


class LearningSettings(HasAlgo, ExperimentSettings):
    """What every study that trains a policy has."""

    init_from: UserPath | None = None
    """A checkpoint file or another experiment's name. Training starts from its weights."""
    pool: PoolSettings = PoolSettings()

    @model_validator(mode="after")
    def _algo_fits_pool(self) -> Self:
        self.algo.check_against(self.pool)
        if (ranks := self.algo.rank_count(self.pool.chunks)) % self.site.nodes:
            raise bad_setting(
                "site.nodes",
                f"{self.site.nodes} cannot share {ranks} ranks evenly. Make "
                "algo.ranks a multiple of it.",
            )
        return self
