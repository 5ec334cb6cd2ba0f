"""A suite: the experiments that make up the report in `results/paper/`."""

from pathlib import Path

from paddock.config.settings import ExperimentSettings
from paddock.config.user_files import read_yaml
from paddock.errors import InputError, suggestion

SUITE, DEFAULT_SUITE = "suite", "laptop"
PAPER = "paper"
"""The name under which a suite is published."""
_FOLDER = Path("config", SUITE)


class SuiteOfExperiments(ExperimentSettings):
    """What a suite publishes as its settings."""

    suite: str
    experiments: tuple[str, ...]


def read_suite(name: str) -> list[str]:
    known = {path.stem: path for path in _FOLDER.glob("*.yaml")}
    if name not in known:
        raise InputError(f"There is no {_FOLDER}/{name}.yaml. {suggestion(name, known)}")
    listed = read_yaml(known[name])
    if not (listed and isinstance(listed, list) and all(isinstance(e, str) for e in listed)):
        raise InputError(f"{known[name]} must list experiments, one a line, as in `- PPO_000`.")
    if PAPER in listed:
        raise InputError(f"{known[name]} lists {PAPER}, which is the report's own name.")
    return list(dict.fromkeys(listed))
