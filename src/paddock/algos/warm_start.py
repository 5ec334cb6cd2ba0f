"""The model that `init_from` names: its weights, and the training that it has behind it."""

from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from paddock.algos.agent import Agent
from paddock.algos.settings import AlgoSettings
from paddock.errors import InputError
from paddock.runtime import heartbeat
from paddock.training.checkpoints import hash_weights, load_checkpoint
from paddock.training.history import History

_FAMILIES = {"ppo": "ppo", "sac": "sac", "own": "a subclass of paddock.Learner"}


class WarmStart:
    def __init__(self, path: Path, settings: AlgoSettings) -> None:
        self._path, self._agent = path, Agent.load_for(path, settings.plain())
        self.digest = hash_weights(self._agent.state_dict())
        stored = load_checkpoint(path)
        self._networks = stored.get("networks", {})
        # A checkpoint of version 1 gives its samples only in its history.
        own = stored.get("samples") or (stored.get("history") or [{"samples": 0}])[-1]["samples"]
        self.samples: int = own + stored.get("ancestor_samples", 0)
        """Its own and those of its ancestors."""
        self.curve: History = stored.get("curve", [])

    def give_weights_to(self, agent: Agent) -> None:
        """It must have the same family of learner, and the same network."""
        theirs, ours = (
            {
                "name": _FAMILIES[each["algo"]],
                **{f"network.{k}": v for k, v in each["network"].items()},
            }
            for each in (self._agent.export(), agent.export())
        )
        for key in ours:
            if theirs[key] != ours[key]:
                raise InputError(
                    f"{self._path} has algo.{key}={theirs[key]}, but this experiment has "
                    f"{ours[key]}. To train on from it, use the same."
                )
        self._agent.require_spaces(self._path, agent.observation_space, agent.action_space)
        try:
            agent.restore(self._agent.export())
        except RuntimeError as error:
            raise self._misfit(error) from None

    def give_other_weights_to(self, networks: Mapping[str, Mapping[str, Tensor]]) -> None:
        """`networks` are as `Runner.other_weights` gives them, and are changed in place."""
        for path, weights in networks.items():
            theirs, name = self._networks.get(path), f"self.{path.partition('.')[2]}"
            if theirs is None:
                warning = f"{self._path} has no weights for {name}, which starts afresh."
                heartbeat.announce("weights_not_found", warning=warning)
            elif _shapes(theirs) != _shapes(weights):
                raise self._misfit(f"Its {name} has other layers.")
            else:
                for key in weights:
                    weights[key].copy_(theirs[key])

    def _misfit(self, error: object) -> InputError:
        return InputError(f"{self._path} does not fit this experiment's networks. {error}")


def _shapes(weights: Mapping[str, Tensor]) -> dict[str, object]:
    return {key: each.shape for key, each in weights.items()}
