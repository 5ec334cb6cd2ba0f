"""DD-PPO's pre-emption: a slow rank stops collecting once most of the others are done."""

import contextlib
from collections.abc import Callable, Iterator

from paddock.algos.learner import Learner

# Over this share of the ranks must be done, and the slow one must have this share of its steps.
_AFTER_RANKS, _AFTER_STEPS = 0.6, 0.25


@contextlib.contextmanager
def preempting(learner: Learner) -> Iterator[Callable[[int], bool]]:
    """Surrounds a rollout. It gives a function that says whether so many steps are enough."""
    settings, envs, ranks = learner.settings, learner.envs, learner.ranks
    if not settings.preempt_stragglers:
        yield lambda _: False
        return
    task, before, full = f"rollout {envs.samples}", envs.steps, settings.rollout_steps
    yield lambda steps: steps >= _AFTER_STEPS * full and ranks.enough_done(task)
    ranks.report_done(task, _AFTER_RANKS)
    learner.log("learner/share_preempted", 1 - (envs.steps - before) / full)
