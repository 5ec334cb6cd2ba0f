"""paddock: a Snakemake experiment repository for robot learning.

These names are its public interface, which docs/api.md describes. Its modules may change.
"""

import importlib
from typing import Any

__version__ = "0.2.0"

# Each is loaded when first used, as most programs need only some of torch, numba and MuJoCo.
_NAMES_BY_MODULE = {
    "driving.scene": ["Scene"],
    "driving.task.state": ["Event", "Outcome"],
    "errors": ["InputError", "PaddockError"],
    "config.user_modules": ["source_files"],
    "figures": ["new_figure", "save_figure"],
    "files": ["atomic_write", "hash_json"],
    "store.needs": ["Needs"],
    "studies.presentation": [
        *("Failures", "Interval", "Presentation", "Published", "Results", "Table"),
    ],
    "seeds": ["derive_seed"],
    "config.settings": ["ExperimentSettings"],
    "store.steps": ["Result", "Step"],
    "store.plans": ["Plan", "Planner"],
    "studies.study": ["Score", "Study"],
    "config.validation": ["Settings"],
    "studies.imitation.dataset": ["Dataset", "Episode"],
    "algos.agent": ["Agent"],
    "algos.learner": ["Learner"],
    "algos.ppo": ["PPO"],
    "algos.sac": ["SAC"],
    "algos.replay": ["ReplayBuffer"],
    "studies.morphology.worlds.catalogue": ["World"],
    "studies.morphology.worlds.tasks": ["Places", "Task"],
    "studies.morphology.worlds.terrain": ["Terrain"],
    "studies.neuroevolution.policies.model": ["Model"],
    "studies.pac_bayes.robot": ["Robot"],
    "runtime.heartbeat": ["report_progress"],
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'paddock' has no attribute '{name}'")
    return getattr(importlib.import_module(f"paddock.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
