"""The command line and configuration of DERL's `evolution.py`, as the settings of an evolution."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paddock.config.user_files import parse_yaml, read_yaml
from paddock.config.validation import flatten
from paddock.errors import InputError, suggestion
from paddock.importers.derl_keys import FIXED, FIXED_BY_WORLD, NOT_NEEDED, RANGES, TAKEN
from paddock.importers.writing import FlagParser, Translation, naming, require_mapping, typed

Config = dict[str, Any]
_MEASURES = {
    "__reward__forward": "fitness",
    "__reward__manipulation": "fitness",
    "__reward__ctrl": "control_cost",
    "__reward__energy": "effort",
    "reward": "return",
}
_MOST_CHILDREN, _MOST_CHOICES = 32, 1000


def translate(arguments: Sequence[str]) -> Translation:
    parser = FlagParser("evolution")
    parser.add_argument("--cfg", type=Path, required=True)
    parser.add_argument("pairs", nargs="*")
    flags = parser.parse_intermixed_args(arguments)
    if len(flags.pairs) % 2 or any("=" in key for key in flags.pairs[::2]):
        raise InputError(f"Give KEY VALUE pairs, such as NODE_ID 0, not: {' '.join(flags.pairs)}")
    with naming(flags.cfg):
        return _translate(_read(flags.cfg, flags.pairs))


def _translate(given: Config) -> Translation:
    result = Translation("EVO_paper")
    config = {key: default for key, (default, _) in TAKEN.items()} | given
    world = _world(config, result)
    for key, value in given.items():
        if key in TAKEN and (setting := TAKEN[key][1]):
            result.honour(key, {setting: value})
        elif key in RANGES:
            result.honour(key, {RANGES[key]: _choices(key, value)})
        elif key in NOT_NEEDED:
            result.drop(key, NOT_NEEDED[key])
        elif key in FIXED:
            if value != (ours := FIXED_BY_WORLD[world].get(key, FIXED[key])):
                raise InputError(
                    f"{key} is {value}, but in paddock's {world} it is "
                    f"{'empty' if ours == '' else ours}, and no setting changes that. Remove the "
                    "key. docs/bodies-and-worlds.md shows how to write a world of your own."
                )
            result.drop(key, f"it is so in {world}")
    # Where these are not given, paddock's own defaults would differ.
    for key in {"RNG_SEED", "EVO.AGING_WINDOW_SIZE"} - set(given):
        result.honour(f"{key} (default)", {str(TAKEN[key][1]): config[key]})
    for translate_group in (_generations, _tournament, _criteria, _learner):
        translate_group(config, result)
    result.remarks.sort(key=lambda each: (not each.is_honoured, each.flag))
    return result


def _read(path: Path, pairs: Sequence[str]) -> Config:
    given = flatten(require_mapping(read_yaml(path), path))
    for key, text in zip(pairs[::2], pairs[1::2], strict=True):
        given[key] = parse_yaml(text, key)
    known = [*TAKEN, *RANGES, *NOT_NEEDED, *FIXED]
    empty_groups = [(each.partition(".")[0], None) for each in known if "." in each]
    given = {key: value for key, value in given.items() if (key, value) not in empty_groups}
    for key, value in given.items():
        if key not in known:
            group = [each for each in known if each.split(".")[0] == key.split(".")[0]]
            raise InputError(f"DERL has no key {key}. {suggestion(key, group or known)}")
        if isinstance(value, str) and value.startswith("("):  # YACS reads Python's tuples too.
            given[key] = parse_yaml(f"[{value.strip('()')}]", key)
        if key in TAKEN:
            given[key] = typed(type(TAKEN[key][0]), key, given[key])
    return given


def _positive(config: Config, *keys: str) -> list[int]:
    for key in keys:
        if config[key] < 1:
            raise InputError(f"{key} is {config[key]}. It must be at least 1.")
    return [config[key] for key in keys]


def _choices(key: str, value: Any) -> list[float]:
    if len(numbers := typed(list[int | float], key, value)) == 1:
        return numbers
    first, last, step = numbers if len(numbers) == 3 else (0, 0, 0)
    if not (step > 0 and 0 <= (last - first) / step < _MOST_CHOICES):
        raise InputError(f"{key} is {value}. Give [value], or [first, last, step].")
    count = math.floor((last - first) / step + 1e-9) + 1
    return [round(first + index * step, 9) for index in range(count)]


def _world(config: Config, result: Translation) -> str:
    if (task := config["ENV.TASK"]) not in ("locomotion", "manipulation"):
        raise InputError(
            f"ENV.TASK is {task}, but DERL evolves for locomotion or manipulation. Import one of "
            "its configs/evo/ files. Its test tasks then follow as transfer.tasks."
        )
    sees_heights = "hfield" in config["ENV.KEYS_TO_KEEP"]
    world = "MVT" if task == "manipulation" else "VT" if sees_heights else "FT"
    has_obstacles = "Terrain" in str(config.get("ENV.MODULES"))
    if world == "FT" and has_obstacles and "TERRAIN.FLAT_LENGTH_RANGE" not in config:
        raise InputError(
            "ENV.MODULES has Terrain, but the body does not see it. paddock has no such world. "
            "For VT add hfield to ENV.KEYS_TO_KEEP, and for FT remove Terrain."
        )
    result.honour("ENV.TASK, KEYS_TO_KEEP", {"world": world})
    return world


def _generations(config: Config, result: Translation) -> None:
    """As many bodies live at once as the original had workers."""
    keys = "EVO.INIT_POPULATION_SIZE", "EVO.SEARCH_SPACE_SIZE", "NUM_NODES", "EVO.NUM_PROCESSES"
    founders, bodies, nodes, processes = _positive(config, *keys)
    if bodies < founders:
        raise InputError(f"{keys[1]} counts the founders too, so it must be at least {founders}.")
    children = min(_MOST_CHILDREN, nodes * processes, bodies - founders or 1)
    generations = math.ceil((bodies - founders) / children)
    told = f"evolution.generations={generations}, evolution.children={children}: "
    told += f"{founders + generations * children} bodies in all"
    sizes = {"evolution.generations": generations, "evolution.children": children}
    result.honour(keys[1], sizes, told)
    lag = max(round(nodes * processes / children), 1)
    result.honour("NUM_NODES, EVO.NUM_PROCESSES", {"evolution.lag": lag})
    search = "tournaments" if config["EVO.IS_EVO"] else "random"
    result.honour("EVO.IS_EVO", {"evolution.search": search})


def _tournament(config: Config, result: Translation) -> None:
    kind, _, size = config["EVO.TOURNAMENT_TYPE"].partition("_")
    if kind not in ("aging", "vanilla", "vanila") or size not in ("", "num", "percent"):
        raise InputError(
            f"EVO.TOURNAMENT_TYPE is {config['EVO.TOURNAMENT_TYPE']}. Choose from: aging_num, "
            "aging_percent, vanilla_num, vanilla_percent."
        )
    settings = {"selection.tournament": "aging" if kind == "aging" else "plain"}
    if size == "percent":
        settings["selection.entrants_percent"] = config["EVO.PERCENT_PARTICIPANTS"]
    result.honour("EVO.TOURNAMENT_TYPE", settings)


def _criteria(config: Config, result: Translation) -> None:
    key = "EVO.SELECTION_CRITERIA"
    criteria, signs = typed(list[str], key, config[key]), config[f"{key}_OBJ"]
    if len(criteria) != len(signs) or any(sign not in (-1, 1) for sign in signs):
        raise InputError(f"{key}_OBJ needs -1 (maximise) or 1 (minimise) for each of {criteria}.")
    settings: dict[str, list[str]] = {"selection.maximise": [], "selection.minimise": []}
    for criterion, sign in zip(criteria, signs, strict=True):
        if criterion == "__reward__stand":
            result.drop(criterion, "its weight is 0, so it decides no tournament")
        elif criterion in _MEASURES:
            settings[f"selection.{'maximise' if sign < 0 else 'minimise'}"].append(
                _MEASURES[criterion]
            )
        else:
            raise InputError(f"{key} has {criterion}. {suggestion(criterion, _MEASURES)}")
    result.honour(key, settings)


def _learner(config: Config, result: Translation) -> None:
    steps, envs, batch = _positive(config, "PPO.TIMESTEPS", "PPO.NUM_ENVS", "PPO.BATCH_SIZE")
    result.honour("PPO.BATCH_SIZE", {"algo.minibatches": max(steps * envs // batch, 1)})
    clip = config["PPO.CLIP_EPS"]
    value_clip = clip if config["PPO.USE_CLIP_VALUE_FUNC"] else None
    result.honour("PPO.CLIP_EPS", {"algo.clip_range": clip, "algo.value_clip_range": value_clip})
    result.honour("PPO.KL_TARGET_COEF", {"algo.max_kl": config["PPO.KL_TARGET_COEF"] / 100})
