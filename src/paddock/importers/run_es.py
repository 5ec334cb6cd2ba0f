"""The command line and configuration of `run_es.py`, from simple-es or pyNeat, as settings."""

import contextlib
import math
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import find_highest_version

from paddock.config.user_files import read_yaml
from paddock.config.validation import flatten
from paddock.envs.settings import VELOCITIES
from paddock.errors import InputError, suggestion
from paddock.importers.writing import (
    FlagParser,
    Translation,
    naming,
    require_mapping,
    required,
    typed,
)
from paddock.studies.neuroevolution.arenas.batched import batched_spec
from paddock.studies.neuroevolution.settings import SearchSettings
from paddock.studies.neuroevolution.trials import design_of

Config = dict[str, Any]
_NOISE = {"strategy.init_sigma": "sigma", "strategy.sigma_decay": "sigma_decay"}
_TAKEN = {
    "simple_genetic": {**_NOISE, "strategy.elite_num": "elites"},
    "simple_evolution": {**_NOISE, "strategy.elite_num": "elites"},
    "openai_es": {**_NOISE, "strategy.learning_rate": "learning_rate"},
    "neat": {
        "network.init_mu": "init_mean",
        "network.init_std": "init_sigma",
        "network.mutate_std": "mutate_sigma",
        "network.probs.mutate_weight": "mutate_weight",
        "network.probs.mutate_add_node": "add_node",
        "network.probs.mutate_add_connection": "add_link",
        "strategy.survival_ratio": "survival_ratio",
        "strategy.champions_num": "elites",
        "strategy.c1": "disjoint_coefficient",
        "strategy.c3": "weight_coefficient",
        "strategy.delta_threshold": "species_threshold",
    },
}
"""By strategy, the original's keys and ours under `strategy`."""
_FIXED_IN_NEAT = {
    "strategy.crossover_ratio": "neat-python gives every child two parents",
    "network.probs.re_enable": "in neat-python it is about 0.25",
}
_DECLARED = {
    "network.num_state": ("inputs", int),
    "network.num_action": ("outputs", int),
    "network.discrete_action": ("is_discrete", bool),
}
_KNOWN = {
    *("env.name", "env.max_step", "env.pomdp", "strategy.name", "strategy.offspring_num"),
    *("network.name", "network.gru", "network.min_weight", "network.max_weight"),
    *(key for keys in _TAKEN.values() for key in keys),
    *_FIXED_IN_NEAT,
    *_DECLARED,
}
_OWN_NAMES: dict[str, tuple[str, dict[str, Any]]] = {
    "simple_spread": ("mpe2.simple_spread_v4:parallel_env", {"N": 2}),
    "multiwalker": ("pettingzoo.sisl.multiwalker_v10:parallel_env", {}),
    "AndOps": ("paddock.studies.neuroevolution.arenas.and_table:AndTable", {}),
}
_FLAGS = {
    "--seed": (0, "seed"),
    "--generation-num": (10_000, "evolution.generations"),
    "--eval-ep-num": (5, "evolution.episodes"),
    "--save-model-period": (10, "evolution.save_every"),
}


def translate(arguments: Sequence[str]) -> Translation:
    parser = FlagParser("run_es")
    parser.add_argument("--cfg-path", type=Path, required=True)
    parser.add_argument("--log", action="store_true")
    parser.add_argument("--process-num", type=int)
    parser.add_argument("--n-workers", type=int)
    for flag, (default, _) in _FLAGS.items():
        parser.add_argument(flag, type=int, default=default, dest=flag)
    flags, result = parser.parse_args(arguments), Translation("ES_base")
    for flag, (_, setting) in _FLAGS.items():
        result.honour(flag, {setting: getattr(flags, flag)})
    with naming(flags.cfg_path):
        config = _read(flags.cfg_path)
        _environment(config, result)
        _strategy(config, result)
        _fit_to_environment(config, max(flags.n_workers or flags.process_num or 0, 4), result)
    if flags.log:
        project = re.sub(r"[/\\#?%:]", "_", str(config["env.name"]))
        result.honour("--log", {"site.wandb.project": project})
    if flags.process_num is not None:
        result.drop("--process-num", "there is a worker for each of --cores, or site.workers")
    if flags.n_workers is not None:
        ranks = max(flags.n_workers, 1) + 1
        result.drop("--n-workers", f"it runs on --cores, or on MPI with site.mpi.ranks={ranks}")
    return result


def _read(path: Path) -> Config:
    config = flatten(require_mapping(read_yaml(path), path))
    for key in config:
        if key not in _KNOWN:
            raise InputError(f"run_es.py has no key {key}. {suggestion(key, _KNOWN)}")
    # The originals compare with the word None, which YAML reads as text.
    return {key: value for key, value in config.items() if value not in (None, "None", "none")}


def _environment(config: Config, result: Translation) -> None:
    name = required(config, "env.name", str).strip()
    identity, arguments = _OWN_NAMES.get(name) or (_todays_id(name), {})
    told = f"env.id={identity}" + f", which is today's {name}" * (identity != name)
    if "Bullet" in name and identity != name:
        told += ". That is another simulator, with other observations and rewards"
    result.honour("env.name", {"env.id": identity, "env.arguments": arguments}, told)

    own_limit = getattr(gym.registry.get(identity), "max_episode_steps", None) or math.inf
    if "env.max_step" in config and (limit := required(config, "env.max_step", int)) <= own_limit:
        result.honour("env.max_step", {"env.max_episode_steps": limit})
    else:  # There it can only shorten an episode.
        result.drop("env.max_step", "the environment's own limit applies")
    if typed(bool, "env.pomdp", config.get("env.pomdp", False)):
        if identity.partition("-v")[0] not in VELOCITIES:
            raise InputError(
                f"env.pomdp is set, but only {', '.join(VELOCITIES)} have known velocities. "
                "Unset it, and then list the places to hide in env.hide."
            )
        result.honour("env.pomdp", {"env.hide": "velocities"})


def _todays_id(name: str) -> str:
    """Gymnasium keeps some retired ids, but only to say that they are gone."""
    if name == "waterworld" or "Unity" in name or "Apple" in name:
        raise InputError(
            f"env.name is {name}, which today's libraries lack. Import another, and then set "
            "env.id to a module:factory of your own."
        )
    if ":" in name:
        return name
    spec = gym.registry.get(name)
    family = re.sub(r"((Py)?Bullet|MuJoCo)Env$", "", name.partition("-v")[0]).replace("2D", "2d")
    if spec and isinstance(spec.entry_point, str):
        return name
    if (version := find_highest_version(None, family)) is None:
        raise InputError(
            f"env.name is {name}, which Gymnasium lacks. If a module registers it, write "
            f"MODULE:{name}. {suggestion(name, [*gym.registry, *_OWN_NAMES])}"
        )
    return f"{family}-v{version}"


def _strategy(config: Config, result: Translation) -> None:
    if (name := required(config, "strategy.name", str)) not in _TAKEN:
        raise InputError(f"strategy.name is {name}. {suggestion(name, _TAKEN)}")
    network = "NeatNetwork" if name == "neat" else "gym_model"
    if config.get("network.name", network) != network:
        raise InputError(f"network.name is {config['network.name']}, but {name} needs {network}.")
    result.choices["strategy"] = name
    result.honour("strategy.name", {}, f"strategy={name}")
    taken = {"strategy.offspring_num": "population", **_TAKEN[name]}
    for key, setting in taken.items():
        kind = int if key.endswith("_num") else float
        result.honour(key, {f"strategy.{setting}": required(config, key, kind)})
    for key in {key for keys in _TAKEN.values() for key in keys if key in config} - set(taken):
        result.drop(key, f"{name} does not read it")
    if name != "neat":
        has_gru = typed(bool, "network.gru", config.get("network.gru", False))
        result.honour("network.gru", {"policy.recurrent": has_gru})
        return
    limits = [required(config, f"network.{end}_weight", float) for end in ("min", "max")]
    result.honour("network.min_weight, max_weight", {"strategy.weight_range": limits})
    as_there = {"policy.recurrent": True, "strategy.delete_node": 0, "strategy.delete_link": 0}
    result.honour("network.name", as_there)
    for key in _FIXED_IN_NEAT.keys() & config:
        result.drop(key, _FIXED_IN_NEAT[key])


def _fit_to_environment(config: Config, workers: int, result: Translation) -> None:
    strategy = {**result.settings["strategy"], "name": result.choices["strategy"]}
    settings, design = SearchSettings.parse({**result.settings, "strategy": strategy}), None
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(InputError):
        design = design_of(settings)  # Its library may be only on the machine that will run it.
    if design and batched_spec(settings.env):  # A step of many episodes costs little more than one.
        size = min(math.ceil((settings.strategy.population + 1) / workers), 256)
        result.honour("(a batched environment)", {"evolution.chunk_size": size})
    for key, (attribute, kind) in _DECLARED.items():
        found = getattr(design, attribute, None)
        if key in config and design and typed(kind, key, config[key]) != found:
            result.honour(
                key, {}, f"Corrected from {config[key]} to {found}, as the environment has"
            )
        elif key in config:
            unchecked = "" if design else ", which cannot be made here"
            result.drop(key, f"it is read from the environment{unchecked}")
