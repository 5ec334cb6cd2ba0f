"""The command line and JSON of PAC-Vision-Planning's `compute_policy_costs.py`, as settings."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paddock.config.user_files import read_json_config
from paddock.errors import InputError, suggestion
from paddock.importers.writing import (
    FlagParser,
    Translation,
    naming,
    require_mapping,
    required,
    typed,
)
from paddock.studies.pac_bayes.settings import PacBayesSettings

Config = dict[str, Any]
_TAKEN: dict[str, tuple[Any, str]] = {
    "delta": (float, "certificate.delta"),
    "num_itr": (int, "prior.iterations"),
    "num_policy_eval": (int, "prior.pairs"),
    "lr_mu": (float, "prior.mu_learning_rate"),
    "lr_logvar": (float, "prior.logvar_learning_rate"),
}
_ARGUMENTS: dict[str, dict[str, tuple[Any, str]]] = {
    "quadrotor": {
        "comp_len": (int, "decisions"),
        "alpha": (float, "survival_weight"),
        "r_lim": (list[float], "radius_m"),
        "num_obs": (int, "obstacles"),
    },
    "minitaur": {
        "comp_len": (int, "decisions"),
        "prim_horizon": (int, "ticks_per_decision"),
        "max_angle": (float, "max_angle_deg"),
        "goal": (float, "goal_m"),
    },
    "biped": {"num_steps": (int, "strides")},
}
_CORRIDOR = {"x_min": -5, "x_max": 5, "y_min": 0, "y_max": 14}
_FIXED: dict[str, dict[str, float]] = {
    "quadrotor": {"image_size": 50, "time_step": 0.05, "prim_horizon": 20, **_CORRIDOR},
    "minitaur": {"image_size": 50, "time_step": 0.02, "alpha": 0},
    "biped": {},
}
_NOT_NEEDED = {
    "num_cpu": "shards spread over --cores, or over SLURM jobs",
    "num_gpu": "the built-in robots need no GPU",
    **dict.fromkeys(("itr_start", "cost_min"), "a run resumes from its own checkpoint"),
}
_TUNED = {"quadrotor": "PAC_000", "minitaur": "PAC_minitaur", "biped": "PAC_biped"}
_READ_ELSEWHERE = ("example", "start_seed", "num_trials", "grad_method")
_WALLS_AND_ROOF, _TEST_FIRST_SEED, _TEST_ENVIRONMENTS = 3, 10_000, 5000


def translate(arguments: Sequence[str]) -> Translation:
    parser = FlagParser("compute_policy_costs")
    parser.add_argument("--config_file", type=Path, required=True)
    parser.add_argument("--start_seed", type=int)
    parser.add_argument("--num_envs", type=int, default=100)
    parser.add_argument("--num_policies", type=int, default=50)
    flags, result = parser.parse_args(arguments), Translation("PAC_paper")
    with naming(flags.config_file):
        config = require_mapping(read_json_config(flags.config_file), flags.config_file)
        robot = _robot(config, result)
        trained_on = _prior(config, robot, flags.config_file, result)
        _certificate(flags, trained_on, robot, result)
        PacBayesSettings.parse({"study": "", **result.settings})
    told = {each.flag for each in result.remarks}
    for key in (key for key in config if key not in told and key not in _READ_ELSEWHERE):
        result.drop(key, _NOT_NEEDED.get(key, f"paddock's {robot} does not read it"))
    return result


def _robot(config: Config, result: Translation) -> str:
    if (robot := required(config, "example", str)) not in _ARGUMENTS:
        raise InputError(f"example is {robot}. {suggestion(robot, _ARGUMENTS)}")
    own_model = ", a model of paddock's own" * (robot == "biped")
    result.honour("example", {"robot.name": robot}, f"robot.name={robot}{own_model}")
    for key, (kind, name) in _ARGUMENTS[robot].items():
        if key in config:
            value = typed(kind, key, config[key])
            value = value - _WALLS_AND_ROOF if key == "num_obs" else value
            result.honour(key, {f"robot.arguments.{name}": value})
    for key, ours in _FIXED[robot].items():
        if key in config:
            if typed(float, key, config[key]) != ours:
                raise InputError(
                    f"{key} is {config[key]}, but for paddock's {robot} it is {ours}, and no "
                    "setting. Remove the key. docs/pac-bayes.md shows how to write a robot."
                )
            result.drop(key, f"it is so for the {robot}")
    return robot


def _prior(config: Config, robot: str, config_file: Path, result: Translation) -> range:
    """Returns the seeds that it was or will be trained on."""
    for key, (kind, setting) in _TAKEN.items():
        if key in config:
            result.honour(key, {setting: typed(kind, key, config[key])})
    if (method := config.get("grad_method", "ES")) not in ("ES", "utility"):
        raise InputError(f"grad_method is {method}. Choose from: ES, utility.")
    result.honour("grad_method", {"prior.ranked": method == "utility"})
    first, count = (required(config, key, int) for key in ("start_seed", "num_trials"))
    seeds = {"prior.first_seed": first, "prior.environments": count, "prior.batch_size": count}
    result.honour("start_seed, num_trials", seeds | {"prior.chunk_size": count // 120 + 1})

    name = config.get("load_prior_from", config.get("save_file_v", robot))
    for folder in (Path("Weights"), config_file.absolute().parent.parent / "Weights"):
        files = {key: folder / f"{key}_{name}_best.pt" for key in ("mu", "logvar")}
        if robot != "biped" and all(path.is_file() for path in files.values()):
            # The minitaur's README names the seeds before those of its configuration.
            start = 0 if robot == "minitaur" else first
            given = {"first_seed": start, "environments": first + count - start}
            given |= {key: str(path) for key, path in files.items()}
            result.honour("load_prior_from", {f"prior.given.{key}": given[key] for key in given})
            return range(start, first + count)
    lack = "does not fit this model" if robot == "biped" else "was not found in Weights/"
    told = (
        f"The prior '{name}' {lack}, so one is learnt first. With the original's settings that may "
    )
    result.honour("load_prior_from", {}, told + f"take days: see {_TUNED[robot]} for quick ones")
    return range(first, first + count)


def _certificate(
    flags: argparse.Namespace, trained_on: range, robot: str, result: Translation
) -> None:
    if (first := flags.start_seed) is None:
        first = trained_on.stop
        told = (
            f"certificate.first_seed={first}, past the prior's. The original's 0 may void a bound"
        )
        result.honour("--start_seed (default)", {"certificate.first_seed": first}, told)
    elif max(first, trained_on.start) < min(first + flags.num_envs, trained_on.stop):
        raise InputError(
            f"its prior is trained on seeds {trained_on.start} to {trained_on.stop - 1}, so "
            f"--start_seed {first} would void the bound. Give {trained_on.stop} or more."
        )
    else:
        result.honour("--start_seed", {"certificate.first_seed": first})
    result.honour("--num_envs", {"certificate.environments": flags.num_envs})
    result.honour("--num_policies", {"certificate.policies": flags.num_policies})
    test = {
        "test.first_seed": max(_TEST_FIRST_SEED, first + flags.num_envs, trained_on.stop),
        "test.environments": min(flags.num_envs, _TEST_ENVIRONMENTS),
        "shard_size": 20 if robot == "minitaur" else 500,
    }
    result.honour("(the test and the shards)", test)
