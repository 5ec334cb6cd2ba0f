"""What the evolution asks of a strategy."""

from typing import Any, Protocol

import numpy as np

from paddock.errors import InputError
from paddock.studies.neuroevolution.policies.dense import count_weights
from paddock.studies.neuroevolution.policies.design import Design, Genes
from paddock.studies.neuroevolution.settings import (
    CmaSettings,
    EliteSettings,
    NeatSettings,
    OpenAISettings,
)
from paddock.studies.neuroevolution.strategies.gaussian import (
    OpenAI,
    SimpleEvolution,
    SimpleGenetic,
)

_MOST_WEIGHTS = 200_000_000


class Strategy(Protocol):
    """Its randomness is addressed by the generation, so its state holds no generator."""

    def ask(self, generation: int) -> list[Genes]: ...

    def champion(self, scores: np.ndarray) -> int:
        """The member of that population to keep as the model."""

    def tell(self, generation: int, scores: np.ndarray) -> None:
        """Higher is better."""

    def numbers(self) -> dict[str, float]:
        """For the logs."""

    def state(self) -> Any:
        """Between generations, as arrays and JSON values that no later call changes."""

    def restore(self, state: Any) -> None: ...


def make_strategy(
    settings: EliteSettings | OpenAISettings | CmaSettings | NeatSettings, design: Design, seed: int
) -> Strategy:
    weights = count_weights(design)
    if weights * settings.population > _MOST_WEIGHTS:
        raise InputError(
            f"{settings.population:,} networks of {weights:,} weights, for {design.inputs:,} "
            f"inputs, are more than the {_MOST_WEIGHTS:,} in all that paddock evolves. Lower "
            "strategy.population or policy.hidden_sizes."
        )
    if isinstance(settings, NeatSettings):
        from paddock.studies.neuroevolution.strategies.neat_search import Neat

        return Neat(settings, design, seed)
    if isinstance(settings, CmaSettings):
        from paddock.studies.neuroevolution.strategies.cma_search import Cma

        return Cma(settings, weights, seed)
    if isinstance(settings, OpenAISettings):
        return OpenAI(settings, weights, seed)
    kind = SimpleGenetic if settings.name == "simple_genetic" else SimpleEvolution
    return kind(settings, weights, seed)
