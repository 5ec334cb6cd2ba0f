"""paddock: a Snakemake experiment repository for robot learning.

These names are its public interface, which docs/api.md describes. Its modules may change.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

# Each is loaded when first used, as most programs need only some of torch, numba and MuJoCo.
_NAMES_BY_MODULE = {
    "driving.scene": ["Scene"],
    "driving.task.state": ["Event", "Outcome"],
    "experiment.errors": ["InputError", "PaddockError"],
    "experiment.user_modules": ["source_files"],
    "experiment.figures": ["new_figure", "save_figure"],
    "experiment.files": ["atomic_write", "hash_json"],
    "experiment.needs": ["Needs"],
    "experiment.presentation": [
        *("Failures", "Interval", "Presentation", "Published", "Results", "Table"),
    ],
    "experiment.seeds": ["derive_seed"],
    "experiment.settings": ["ExperimentSettings"],
    "experiment.steps": ["Result", "Step"],
    "experiment.study": ["Plan", "Planner", "Score", "Study"],
    "experiment.validation": ["Settings"],
    "imitation.dataset": ["Dataset", "Episode"],
    "learners.agent": ["Agent"],
    "morphology.worlds.catalogue": ["World"],
    "morphology.worlds.tasks": ["Places", "Task"],
    "morphology.worlds.terrain": ["Terrain"],
    "neuroevolution.policies.model": ["Model"],
    "pac_bayes.robot": ["Robot"],
    "supervisor.pulse": ["report_progress"],
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'paddock' has no attribute '{name}'")
    return getattr(importlib.import_module(f"paddock.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
