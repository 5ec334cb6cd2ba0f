"""The reward that `task.reward` and `task.reward_terms` add up to, and each term's share."""

import numpy as np

from paddock.driving.scene import Scene
from paddock.driving.settings import TaskSettings
from paddock.driving.task import reward, roach
from paddock.driving.task.state import Outcome
from paddock.errors import InputError

_BUILT_IN = {"carl": reward.TERMS, "roach": roach.TERMS}


class Rewards:
    def __init__(self, task: TaskSettings, worlds: int) -> None:
        self._built_in = _BUILT_IN.get(task.reward.name, ())
        own = {} if self._built_in else {task.reward.name.rpartition(":")[2]: task.reward}
        for name in set(task.reward_terms) & {*self._built_in, *own}:
            raise InputError(
                f"task.reward_terms: {task.reward.name} has a term '{name}'. Rename yours."
            )
        self._references = {name: each.name for name, each in {**own, **task.reward_terms}.items()}
        self._functions = [each.bind("task.reward", 1) for each in own.values()]
        self._functions += [
            e.bind(f"task.reward_terms.{n}", 1) for n, e in task.reward_terms.items()
        ]
        self._record = np.dtype([(name, "f8") for name in (*self._built_in, *self._references)])
        self.sums = np.zeros((worlds, len(self._functions)))
        """Of the user's terms, over each world's episode. The kernels sum the others."""

    def pay(self, scene: Scene, stepped: np.ndarray) -> np.ndarray:
        """For the step that the worlds marked `stepped` have just taken."""
        paid = scene.episode["reward"] * stepped if self._built_in else np.zeros(len(scene))
        for index, reference in enumerate(self._references.values()):
            term = np.asarray(self._functions[index](scene), float)
            if term.shape != (len(scene),) or not np.isfinite(term[stepped]).all():
                raise InputError(
                    f"The reward {reference} must return one finite number for each of the "
                    f"scene's {len(scene)} worlds, but it gave {term!r}."
                )
            term = np.where(stepped & (scene.episode["outcome"] != Outcome.CRASHED.value), term, 0)
            self.sums[:, index] += term
            paid += term
        return paid

    def by_term(self, scene: Scene) -> np.ndarray:
        """Each world's return so far, as a record with a field per term."""
        built_in = scene.episode["reward_sums"][:, : len(self._built_in)]
        return np.concatenate([built_in, self.sums], axis=1).view(self._record)[:, 0]
