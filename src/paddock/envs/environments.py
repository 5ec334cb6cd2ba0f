"""Make the user's Gymnasium environment, in a form that the pool and the learners take."""

import contextlib
import functools
import inspect
import traceback
from collections.abc import Callable
from typing import Any, cast

import gymnasium as gym
from gymnasium.wrappers import (
    NormalizeObservation,
    NormalizeReward,
    OrderEnforcing,
    PassiveEnvChecker,
    TimeLimit,
)

from paddock.config.factories import resolve
from paddock.envs.actions import require_usable_actions
from paddock.envs.checks import Checked
from paddock.envs.generators import GlobalGenerators
from paddock.envs.isolated import Isolated, layers_of
from paddock.envs.own_process import InOwnProcess
from paddock.envs.replayable import Replayable
from paddock.envs.settings import EnvSettings
from paddock.errors import InputError, PaddockError
from paddock.runtime import heartbeat
from paddock.seeds import derive_seed

# Their statistics are in no model, so evaluation would see other inputs and false returns.
_STATEFUL_WRAPPERS = {
    NormalizeObservation: "algo.network.normalise_inputs",
    NormalizeReward: "algo.normalise_rewards",
}
_NONDETERMINISTIC = "nondeterministic"
_LEFT_TO_INNER_LIMIT = 2**62
_made_here: list[EnvSettings] = []


def make_env(
    settings: EnvSettings,
    render_mode: str | None = None,
    *,
    number: int | None = None,
    seed: int | None = None,
    adapter: str = f"{__name__}:adapted",
    must_be_finite: bool = True,
) -> Replayable:
    """`number` is its place in a pool. What it draws as it is made follows that, or `seed`."""
    if seed is None:
        seed = derive_seed(0, "environment", *([] if number is None else [number]))
    make: Callable[..., gym.Env] = make_in_this_process
    if settings.own_process:
        make = functools.partial(InOwnProcess, f"{__name__}:make_in_this_process")
    name = settings.id if number is None else f"environment {number} of {settings.id}"
    make = functools.partial(make, settings, render_mode, seed, adapter)
    env = Replayable(make, name, seed, must_be_finite=must_be_finite)
    if not is_deterministic(env) and not number:
        heartbeat.announce_not_repeatable(f"{settings.id} is registered as nondeterministic.")
    return env


def is_deterministic(env: gym.Env) -> bool:
    return not env.metadata.get(_NONDETERMINISTIC)


def make_in_this_process(
    settings: EnvSettings, render_mode: str | None, seed: int, adapter: str
) -> Isolated:
    def make() -> gym.Env:
        made = _construct(settings, render_mode)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(getattr(made, "close", lambda: None))
            env = resolve(adapter)(made, settings)
            on_failure.pop_all()
        spec = getattr(made, "spec", None)
        env.metadata = {**env.metadata, _NONDETERMINISTIC: bool(spec and spec.nondeterministic)}
        return env

    if settings not in _made_here:
        if module := settings.id.rpartition(":")[0]:
            with GlobalGenerators(0):  # What it draws as it loads is the same in every process.
                resolve(module)
        env = Isolated(make, seed)
        _made_here.append(settings)
        return env
    try:
        return Isolated(make, seed)
    except Exception as error:
        remedy = "If its engine allows only one in a process, set env.own_process=true."
        if isinstance(error, PaddockError | OSError | MemoryError):
            error.add_note(remedy)
            raise
        traceback.print_exception(error)
        raise InputError(f"A second {settings.id} cannot be made: {error!r}. {remedy}") from None


def _construct(settings: EnvSettings, render_mode: str | None) -> Any:
    """Whatever `settings.id` makes."""
    arguments = {**settings.arguments, **({"render_mode": render_mode} if render_mode else {})}
    module, _, name = settings.id.rpartition(":")
    if module and name not in gym.registry and all(map(str.isidentifier, name.split("."))):
        return _from_factory(settings.id, arguments)
    try:
        return gym.make(settings.id, **arguments)  # type: ignore[arg-type]
    except (gym.error.Error, ImportError, TypeError) as error:
        traceback.print_exception(error)  # It may have come from the environment's own code.
        raise InputError(f"Setting 'env': cannot make {settings.id}. {error}") from error


def _from_factory(reference: str, arguments: dict[str, Any]) -> Any:
    factory = resolve(reference)
    try:
        inspect.signature(factory).bind(**arguments)
    except TypeError as error:
        if "render_mode" in str(error) and "render_mode" in arguments:
            raise InputError(
                f"To record a video, {reference} must take render_mode='rgb_array'."
            ) from None
        raise InputError(f"Setting 'env.arguments' does not suit {reference}: {error}.") from None
    return factory(**arguments)


def adapted(env: Any, settings: EnvSettings) -> gym.Env:
    if not isinstance(env, gym.Env):
        raise InputError(f"Setting 'env.id': {settings.id} must make a gymnasium.Env, not {env!r}.")
    for name in ("observation_space", "action_space"):
        if not isinstance(getattr(env, name, None), gym.Space):
            raise InputError(f"{settings.id} must have an {name} from gymnasium.spaces.")
    layers = list(layers_of(env))
    for kind, setting in _STATEFUL_WRAPPERS.items():
        if any(isinstance(each, kind) for each in layers):
            raise InputError(
                f"{settings.id} uses {kind.__name__}, whose statistics would not reach the "
                f"evaluation. Remove it. PPO and SAC have {setting} instead."
            )
    require_usable_actions(env.action_space, settings.id)
    limits = [each for each in layers if isinstance(each, TimeLimit)]
    for each in limits:
        each._max_episode_steps = settings.max_episode_steps or each._max_episode_steps
    # `Checked` does the work of these, which would fail on a mistake before it could explain it.
    limit = settings.max_episode_steps
    while type(env) in (TimeLimit, OrderEnforcing, PassiveEnvChecker):
        if isinstance(env, TimeLimit):
            limit = min(limit or env._max_episode_steps, env._max_episode_steps)
        env = cast(gym.Wrapper, env).env
    return Checked(env, settings, limit or (_LEFT_TO_INNER_LIMIT if limits else None))
