"""All that surrounds one rank's learner: its agent, seeds, schedule, logs and state."""

import copy
import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.random.mtrand import set_bit_generator
from torch import Tensor, nn

from paddock.algos.agent import Agent
from paddock.algos.choice import learner_class
from paddock.algos.learner import Learner, planned_samples
from paddock.algos.learner_state import LearnerState
from paddock.algos.memory import keep_freed_memory
from paddock.algos.replay import ReplayBuffer
from paddock.algos.replay_files import ReplayFiles
from paddock.algos.settings import AlgoSettings
from paddock.algos.vector_env import VectorEnv
from paddock.algos.warm_start import WarmStart
from paddock.envs.action_masks import masks_in
from paddock.envs.pool import Pool
from paddock.errors import InputError, PaddockError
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
        self.envs = VectorEnv(pool, self.agent.to(ranks.device), ranks, first_rows)

        torch.set_num_threads(settings.threads)
        own_seed = derive_seed(seed, "learner", ranks.index)
        self.learner: Learner = kind(settings, self.agent, self.envs, ranks, own_seed)
        self.learner.setup()
        self._adopt_attributes()
        if start:
            start.give_other_weights_to(self.other_networks())
        self.total_samples = planned_samples(self.learner)

    def _adopt_attributes(self) -> None:
        self._state = state = LearnerState(self.learner)
        for module in state.held(nn.Module).values():
            module.to(self.ranks.device)
        self._optimisers = list(state.held(torch.optim.Optimizer).values())
        self._initial_rates = [group["lr"] for group in self._parameter_groups()]
        for optimiser in self._optimisers:
            optimiser.register_step_pre_hook(self._before_optimiser_step)
        buffers = enumerate(state.held(ReplayBuffer).values())
        self.replays = [ReplayFiles(each, f"replay{number or ''}") for number, each in buffers]

    def _parameter_groups(self) -> list[dict[str, Any]]:
        return [group for each in self._optimisers for group in each.param_groups]

    def _before_optimiser_step(self, optimiser: torch.optim.Optimizer, *_: Any) -> None:
        self.learner.average_gradients(optimiser)
        self.learner.averaged.discard(id(optimiser))
        heartbeat.beat()

    def other_networks(self) -> dict[str, nn.Module]:
        """Those that the user's learner has beside the agent, such as its critics."""
        found = self._state.held(nn.Module) if self.settings.family != "sac" else {}
        return {
            path: each
            for path, each in found.items()
            if each is not self.agent and next(each.parameters(), None) is not None
        }

    def update(self) -> dict[str, float]:
        """Returns what was logged and the episodes' statistics, averaged over all ranks."""
        learner, envs = self.learner, self.envs
        _seed_global_generators(
            seed := derive_seed(self._seed, "update", self.updates, self.ranks.index)
        )
        envs.action_space.seed(seed)
        self._follow_schedule()
        samples, steps = envs.samples, envs.steps
        for name, value in (learner.update() or {}).items():
            learner.log(name, value)
        # Any earlier, and the normaliser would distort PPO's probability ratios.
        envs.adapt_normaliser()

        by_rank = self.ranks.gather([envs.steps - steps, self._take_logged()])
        envs.samples = samples + envs.num_envs * sum(taken for taken, _ in by_rank)
        if envs.samples == samples:
            raise InputError(f"The update of {self.settings.name} must call self.envs.step.")
        self.updates += 1
        reports = [report for _, report in by_rank]
        names = dict.fromkeys(name for report in reports for name in report)
        means = {name: _mean([e[name] for e in reports if name in e]) for name in names}
        return envs.episodes.take_means(self.ranks) | means

    def _follow_schedule(self) -> None:
        groups = self._parameter_groups()
        if self.settings.schedule != "constant":
            share = self.settings.share_of_learning_rate(self.learner.progress)
            for group, initial in zip(groups, self._initial_rates, strict=False):
                group["lr"] = initial * share
        if groups:
            self.learner.log("learner/learning_rate", groups[0]["lr"])

    def _take_logged(self) -> dict[str, float]:
        """In one read from the device, which also tells whether the weights are finite."""
        logged, device = self.learner.logged, self.ranks.device
        tensors = [
            e.to(device) for values in logged.values() for e in values if isinstance(e, Tensor)
        ]
        tensors += [each.detach().sum() for each in self.agent.parameters()]
        read = iter(torch.stack(tensors).tolist() if tensors else [])
        report = {
            name: _mean(
                [next(read) if isinstance(each, Tensor) else float(each) for each in values]
            )
            for name, values in logged.items()
        }
        logged.clear()
        if not all(map(math.isfinite, read)):
            raise PaddockError(
                f"The weights are not finite after update {self.updates}. Check the loss, or lower "
                "the learning rate."
            )
        return report

    def state(self) -> dict[str, Any]:
        """A copy of all that later updates depend on. NumPy's arrays go under `arrays`."""
        return {
            "agent": copy.deepcopy(self.agent.export()),
            "updates": self.updates,
            "steps": self.envs.steps,
            "samples": self.envs.samples,
            "row_bytes": self.agent.layout.row_bytes,
            "arrays": [*self.envs.state(), self._state.save()],
            **{each.name: each.mark() for each in self.replays},
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.agent.restore(state["agent"])
        self.updates, self.envs.steps = state["updates"], self.steps_in(state)
        per_step = self.envs.num_envs * self.ranks.count
        self.envs.samples = state.get("samples", self.envs.steps * per_step)
        self.envs.restore(state["arrays"][:4])
        if "parts" in state:  # Version 1.
            for name, part in state["parts"].items():
                getattr(self.learner, name).load_state_dict(part)
        else:
            self._state.load(state["arrays"][4], gpu=str(self.ranks.device))

    def steps_in(self, state: dict[str, Any]) -> int:
        return state.get("steps", state["updates"] * self.settings.rollout_steps)


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def _seed_global_generators(seed: int) -> None:
    """Each library gets another seed, or those that share an algorithm would draw alike."""
    torch.manual_seed(seed)
    # A new one, as the present one may belong to an environment in this process.
    set_bit_generator(np.random.MT19937(derive_seed(seed, "numpy")))
    random.seed(derive_seed(seed, "python"))
