"""CMA-ES, from Hansen's `cma`.

That library can be saved only as a pickle. So the state is the few arrays that the algorithm
carries from one generation to the next, and what would carry more is turned off.
"""

import copy
import functools
from operator import attrgetter
from typing import Any

import cma
import numpy as np

from paddock.runtime import heartbeat
from paddock.seeds import stream
from paddock.studies.neuroevolution.policies.design import Genes
from paddock.studies.neuroevolution.settings import CmaSettings

_CARRIED = (
    *("mean", "sigma", "pc", "pc2", "countiter", "countevals", "_isotropic_mean_shift_iteration"),
    *("adapt_sigma.ps", "adapt_sigma._ps_updated_iteration"),
    *("sigma_vec.scaling", "sigma_vec.is_identity"),
)
_COVARIANCE = ("sm.C", "sm.B", "sm.D", "sm.last_update", "sm.count_tell")
_OPTIONS = {
    "AdaptSigma": cma.sigma_adaptation.CMAAdaptSigmaCSA,
    "CMA_mirrors": 0,
    "conditioncov_alleviate": False,
    "stall_sigma_change_on_divergence_iterations": 0,
    "seed": np.nan,
    "verbose": -9,
}


class Cma:
    def __init__(self, settings: CmaSettings, weights: int, seed: int) -> None:
        is_diagonal = weights > settings.full_covariance_up_to
        self._seed, self._paths = seed, _CARRIED + _COVARIANCE * (not is_diagonal)
        self._random = stream(seed, "noise", 0)
        options = _OPTIONS | {
            "popsize": settings.population,
            "CMA_diagonal": is_diagonal,
            "randn": lambda *shape: self._random.standard_normal(shape),
        }
        self._search = cma.CMAEvolutionStrategy(np.zeros(weights), settings.sigma, options)

    def ask(self, generation: int) -> list[Genes]:
        """The mean comes first. It is only there to be the champion."""
        self._random = stream(self._seed, "noise", generation)
        self._take(self.state())  # A product's bits depend on the layout, which a file forgets.
        with heartbeat.waiting():  # Decomposing a large covariance takes long, and gives no sign.
            self._samples = self._search.ask()
        return [{"weights": np.array(row, "f4")} for row in [self._search.mean, *self._samples]]

    def champion(self, scores: np.ndarray) -> int:
        return 0

    def tell(self, generation: int, scores: np.ndarray) -> None:
        with heartbeat.waiting():
            self._search.tell(self._samples, (-scores[1:]).tolist())

    def numbers(self) -> dict[str, float]:
        return {"sigma": float(self._search.sigma)}

    def state(self) -> dict[str, Any]:
        return {path: copy.copy(attrgetter(path)(self._search)) for path in self._paths}

    def restore(self, state: dict[str, Any]) -> None:
        # The library finishes setting itself up only in its first generation.
        self.tell(0, np.arange(len(self.ask(0)), dtype=float))
        self._take(state)

    def _take(self, state: dict[str, Any]) -> None:
        for path, value in state.items():
            *owners, name = path.split(".")
            own = value.copy(order="C") if isinstance(value, np.ndarray) else value
            setattr(functools.reduce(getattr, owners, self._search), name, own)
