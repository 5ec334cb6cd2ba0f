"""The flags of DA-RB's `multi_gpu_collection.py`, as the settings of a collection."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from paddock.config.validation import expand_home
from paddock.errors import InputError, suggestion
from paddock.importers.writing import FlagParser, Translation

_IMAGE = "carlasim/carla:0.9.16"
_TOO_OLD = re.compile(r"carlagear|[:_-]0\.8(\.\d+)?\b", re.IGNORECASE)
_DATASETS = Path("config", "dataset")


def translate(arguments: Sequence[str]) -> Translation:
    flags, result = _parser().parse_args(arguments), Translation("COLLECT_000")
    collectors, each = flags.number_collectors, flags.number_episodes
    if min(collectors, each, flags.carlas_per_gpu) < 1 or flags.start_episode < 0:
        raise InputError("-n, -e and -g must be at least 1, and -s at least 0.")
    gpus = _gpu_ids(flags.ids_gpus)
    result.honour("--ids_gpus", {"site.gpus": gpus})
    room = len(gpus) * flags.carlas_per_gpu
    told = f"site.collectors={collectors}"
    told += f". The GPUs have room for {room}, so the others wait" * (collectors > room)
    result.honour("--number_collectors", {"site.collectors": collectors}, told)
    result.honour("--carlas_per_gpu", {"site.simulators_per_gpu": flags.carlas_per_gpu})
    told = f"collection.episodes={collectors * each}, for all collectors together"
    result.honour("--number_episodes", {"collection.episodes": collectors * each}, told)
    result.honour("--start_episode", {"collection.first_episode": flags.start_episode})
    result.honour("--town_name", {"collection.town": f"Town{flags.town_name:02d}"})
    data_path = str(expand_home(Path(flags.data_path)).absolute())
    result.honour("--data_path", {"site.data_path": data_path})
    _dataset(result, flags.data_configuration_name)
    _simulator(result, flags.container_name)
    told = f"collection.mode={flags.mode}"
    told += ". Also set collection.policy to a trained one" * (flags.mode != "expert")
    result.honour("--mode", {"collection.mode": flags.mode}, told)
    return result


def _parser() -> argparse.ArgumentParser:
    parser = FlagParser("multi_gpu_collection")
    parser.add_argument("-ids", "--ids_gpus", required=True)
    parser.add_argument("-n", "--number_collectors", type=int, default=1)
    parser.add_argument("-e", "--number_episodes", type=int, default=200)
    parser.add_argument("-g", "--carlas_per_gpu", type=int, default=3)
    parser.add_argument("-s", "--start_episode", type=int, default=0)
    parser.add_argument("-d", "--data_configuration_name", default="coil_training_dataset")
    parser.add_argument("-pt", "--data_path", required=True)
    parser.add_argument("-ct", "--container_name", default="carlagear")
    parser.add_argument("-t", "--town_name", type=int, choices=(1, 2), default=1)
    parser.add_argument("-m", "--mode", choices=("expert", "dagger", "dart"), default="expert")
    return parser


def _gpu_ids(given: str) -> list[int]:
    """The original takes one character for each. Commas make room for ids above 9."""
    words = given.replace(",", " ").split() if re.search("[, ]", given) else list(given)
    if not (words and all(re.fullmatch("[0-9]+", word) for word in words)):
        raise InputError(f"--ids_gpus is '{given}'. Give digits, as in 012 or 0,11.")
    if len(set(ids := list(map(int, words)))) < len(ids):
        raise InputError(
            f"--ids_gpus {given} names a GPU twice. Part the ids with commas, as in 0,11, or end "
            "a single one with a comma, as in 11,"
        )
    return ids


def _dataset(result: Translation, given: str) -> None:
    name, known = given.removesuffix(".py"), [path.stem for path in _DATASETS.glob("*.yaml")]
    if known and name not in known:
        raise InputError(
            f"There is no {_DATASETS / name}.yaml. paddock does not run a configuration's Python: "
            f"copy coil_training_dataset.yaml, and enter its values. {suggestion(name, known)}"
        )
    result.choices["dataset"] = name
    result.honour("--data_configuration_name", {}, f"{_DATASETS / name}.yaml")


def _simulator(result: Translation, image: str) -> None:
    told = f"CARLA runs in {image}"
    if _TOO_OLD.search(image):
        told = f"{image} is CARLA 0.8, whose protocol is not supported. {_IMAGE} replaces it"
        image = _IMAGE
    result.honour(
        "--container_name", {"simulator": "carla", "site.containers.carla.image": image}, told
    )
