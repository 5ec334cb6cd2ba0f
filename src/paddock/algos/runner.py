"""All that surrounds one rank's learner: its agent, seeds, schedule, logs and state."""

import contextlib
import copy
import math
import random
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random.mtrand import set_bit_generator
from torch import Tensor, nn

from paddock.algos.agent import Agent
from paddock.algos.choice import BUILT_IN, learner_class
from paddock.algos.learner import Learner, planned_samples
from paddock.algos.learner_state import LearnerState
from paddock.algos.memory import keep_freed_memory
from paddock.algos.needs import minibatch_size
from paddock.algos.optimisers import OptimiserSteps
from paddock.algos.replay import ReplayBuffer
from paddock.algos.replay_files import ReplayFiles
from paddock.algos.settings import AlgoSettings
from paddock.algos.vector_env import VectorEnv
from paddock.algos.warm_start import WarmStart
from paddock.envs.action_masks import masks_in
from paddock.envs.pool import Pool
from paddock.envs.replayable import may_pass
from paddock.errors import Diverged, InputError, PaddockError
from paddock.runtime import heartbeat
from paddock.seeds import derive_seed
from paddock.training.ranks import Ranks


class Runner:
    """An update depends only on the seed, its number and the state before it."""

    def __init__(
        self,
        pool: Pool,
        settings: AlgoSettings,
        seed: int,
        ranks: Ranks,
        start: WarmStart | None = None,
        hidden_places: Sequence[int] = (),
    ) -> None:
        keep_freed_memory()
        self.settings, self.ranks, self._seed, self.updates = settings, ranks, seed, 0
        kind = learner_class(settings.name)
        observations, infos = pool.reset(derive_seed(seed, "pool", ranks.index))

        torch.set_num_threads(1)  # The count would change the initial weights.
        _seed_global_generators(derive_seed(seed, "weights"))  # The same on every rank.
        self.agent = Agent(
            pool.observation_space,
            pool.action_space,
            settings.network,
            settings.family,
            has_action_masks=(masks := masks_in(infos)) is not None,
            hidden_places=hidden_places,
            learner=None if kind.make_actor is Learner.make_actor else settings,
        )
        self.agent.uses_bfloat16 = settings.precision == "bfloat16"
        if start:
            start.give_weights_to(self.agent)
        first_rows = self.agent.layout.pack(observations, masks)
        rows = minibatch_size(settings, pool.num_envs, ranks.count)
        device = ranks.take_device(rows * self.agent.multiplications())
        self.envs = VectorEnv(pool, self.agent.to(device), ranks, first_rows)

        torch.set_num_threads(settings.threads)
        own_seed = derive_seed(seed, "learner", ranks.index)
        self.learner: Learner = kind(settings, self.agent, self.envs, ranks, own_seed)
        self._set_up()
        if settings.compile:
            self.agent.compile_encoder()
        if start:
            start.give_other_weights_to(self.other_weights())
        self.total_samples = planned_samples(self.learner)

    def _set_up(self) -> None:
        learner, actor, name = self.learner, self.agent.actor, self.settings.name
        with _stopping_if_it_recurs(f"the setup of {name}"):
            learner.setup()
        if not learner.is_set_up:
            raise InputError(f"The setup of {name} must call super().setup().")
        if (learner.agent, learner.envs, self.agent.actor) != (self.agent, self.envs, actor):
            raise InputError(
                f"{name} must not replace self.agent, its actor or self.envs. For a policy with "
                "layers of your own, return them from `make_actor`, and use self.agent.actor."
            )
        self._state = state = LearnerState(learner)
        for module in state.held(nn.Module).values():
            module.to(self.ranks.device)
        for weights in (each for each in state.held(Tensor).values() if each.requires_grad):
            weights.data = weights.data.to(self.ranks.device)
        self._optimiser_steps = OptimiserSteps(learner, state.held(torch.optim.Optimizer).values())
        buffers = enumerate(state.held(ReplayBuffer).values())
        self.replays = [ReplayFiles(each, f"replay{number or ''}") for number, each in buffers]

    def other_weights(self) -> dict[str, dict[str, Tensor]]:
        """What the user's learner trains beside the agent, such as critics, by its attribute."""
        if self.settings.name in BUILT_IN:
            return {}
        modules, tensors = (self._state.held(kind) for kind in (nn.Module, Tensor))
        return {
            path: each.state_dict()
            for path, each in modules.items()
            if each is not self.agent and list(each.parameters())
        } | {path: {"": each.detach()} for path, each in tensors.items() if each.requires_grad}

    def update(self) -> dict[str, float]:
        """Returns what was logged and the episodes' statistics, averaged over all ranks."""
        learner, envs, name = self.learner, self.envs, self.settings.name
        seed = derive_seed(self._seed, "update", self.updates, self.ranks.index)
        _seed_global_generators(seed)
        envs.action_space.seed(seed)
        samples, steps = envs.samples, envs.steps
        with (
            _stopping_if_it_recurs(f"update {self.updates} of {name}"),
            self._optimiser_steps.during_update(),
        ):
            for key, value in (learner.update() or {}).items():
                learner.log(key, value)
        if envs.steps == steps or envs.is_stepping:
            raise InputError(
                f"The update of {name} must call self.envs.step, or `receive` after every `send`."
            )
        # Any earlier, and the normaliser would distort PPO's probability ratios.
        envs.adapt_normaliser()

        own = envs.steps - steps, *self._read_logs_and_weights()
        taken, reports, sums = zip(*self.ranks.gather(own), strict=True)
        self._require_sound_weights(sums)
        envs.samples = samples + envs.num_envs * sum(taken)
        self.updates += 1
        keys = dict.fromkeys(key for report in reports for key in report)
        means = {key: _mean([each[key] for each in reports if key in each]) for key in keys}
        return envs.episodes.take_means(self.ranks) | means

    def _read_logs_and_weights(self) -> tuple[dict[str, float], float]:
        """The logs' means, and the sum of the agent's weights, in one read from the device."""
        logged, device = self.learner.logged, self.ranks.device
        total = sum(
            (e.detach().sum() for e in self.agent.parameters()), torch.zeros((), device=device)
        )
        tensors = [e.to(device) for each in logged.values() for e in each if isinstance(e, Tensor)]
        sum_of_weights, *numbers = torch.stack([total, *tensors]).tolist()
        read = iter(numbers)
        means = {
            key: _mean([next(read) if isinstance(each, Tensor) else float(each) for each in values])
            for key, values in logged.items()
        }
        logged.clear()
        return means, sum_of_weights

    def _require_sound_weights(self, sums_by_rank: Sequence[float]) -> None:
        if not all(map(math.isfinite, sums_by_rank)):
            raise Diverged(
                f"The weights are not finite after update {self.updates}. Check the loss, or lower "
                "the learning rate."
            )
        # Nodes with other CPUs may round a step differently.
        if not np.allclose(sums_by_rank, sums_by_rank[0], rtol=1e-4, atol=1e-2):
            raise InputError(
                f"The ranks of {self.settings.name} have different weights after update "
                f"{self.updates}. Change them only through an optimiser, or set algo.ranks=1."
            )

    def state(self) -> dict[str, Any]:
        """A copy of all that later updates depend on. NumPy's arrays go under `arrays`."""
        return {
            "agent": copy.deepcopy(self.agent.export()),
            "updates": self.updates,
            "steps": self.envs.steps,
            "samples": self.envs.samples,
            "row_bytes": self.agent.layout.row_bytes,
            "arrays": {"envs": self.envs.state(), "learner": self._state.save()},
            **{each.name: each.mark() for each in self.replays},
        }

    def load_replays(self, state: dict[str, Any], folder: Path) -> None:
        for each in self.replays:
            each.restore(folder, state[each.name], state["row_bytes"])

    def restore(self, state: dict[str, Any]) -> None:
        self.agent.restore(state["agent"])
        self.updates, self.envs.steps = state["updates"], state["steps"]
        self.envs.samples = state["samples"]
        self.envs.restore(state["arrays"]["envs"])
        self._state.load(state["arrays"]["learner"], gpu=str(self.ranks.device))


@contextlib.contextmanager
def _stopping_if_it_recurs(place: str) -> Iterator[None]:
    """A mistake in the learner's code comes back at every restart, so one is enough."""
    try:
        yield
    except Exception as error:
        if isinstance(error, PaddockError) or may_pass(error):
            raise
        if heartbeat.has_failed_at(work := f"{place}: {error!r:.200}"):
            traceback.print_exception(error)
            raise PaddockError(
                f"Twice it has failed in {work}. Try `paddock debug --pdb`."
            ) from None
        heartbeat.blame(work)
        raise


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def _seed_global_generators(seed: int) -> None:
    """Each library gets another seed, or those that share an algorithm would draw alike."""
    torch.manual_seed(seed)
    # A new one, as the present one may belong to an environment in this process.
    set_bit_generator(np.random.MT19937(derive_seed(seed, "numpy")))
    random.seed(derive_seed(seed, "python"))
