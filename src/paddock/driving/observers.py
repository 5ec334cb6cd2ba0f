"""The observation that `task.observation` names, and its space."""

from collections.abc import Mapping

import numpy as np
from gymnasium import spaces

from paddock.driving.routes.stage import Stage
from paddock.driving.scene import Scene
from paddock.driving.settings import VECTORS, TaskSettings
from paddock.driving.simulators import Conditions, make_embedded
from paddock.driving.task.observation import LIMIT
from paddock.errors import InputError

Observations = dict[str, np.ndarray]
ACTION_SPACE = spaces.Box(-1, 1, (2,))
_LARGE_VIEW_PX = 128
_BUILT_IN = {"vector": Scene.vector, "wide_vector": Scene.wide_vector, "birds_eye": Scene.birds_eye}


class Observer:
    def __init__(self, task: TaskSettings, stage: Stage, conditions: Conditions) -> None:
        """The space is that of what it sees in a trial world on `stage`."""
        self._name = task.observation.name
        self._function = _BUILT_IN.get(self._name) or task.observation.bind("task.observation", 1)
        trial = make_embedded([stage], conditions)
        if self._name not in _BUILT_IN:  # It might divide by a length that is still zero.
            trial.start({0: (0, 0)})
        self.space = spaces.Dict(
            {key: self._space_of(rows) for key, rows in self(Scene(trial, task.birds_eye)).items()}
        )

    def __call__(
        self, scene: Scene, out: Observations | None = None, changed: np.ndarray | None = None
    ) -> Observations:
        """Large views are drawn straight into those of `out`. Small ones are cheaper to copy.

        `changed` flags the only worlds that differ from the last call with this scene and `out`.
        """
        if out and self._name == "birds_eye" and out["birds_eye"].shape[-1] >= _LARGE_VIEW_PX:
            return scene.birds_eye(out["birds_eye"], changed)
        if self._name == "wide_vector":
            return scene.wide_vector(changed)
        given = self._function(scene)
        if self._name in _BUILT_IN:
            return given
        parts = given if isinstance(given, Mapping) else {"observation": given}
        return {key: self._checked(key, parts[key], len(scene)) for key in sorted(parts)}

    def _checked(self, key: str, given: object, worlds: int) -> np.ndarray:
        rows = np.asarray(given)
        if rows.shape[:1] != (worlds,) or rows.dtype.kind not in "biuf":
            raise InputError(
                f"task.observation: {self._name} must return numbers with one row for each of "
                f"the scene's {worlds} worlds, but '{key}' is {rows.dtype} of shape {rows.shape}."
            )
        rows = rows.astype(np.uint8 if rows.dtype == np.uint8 else np.float32)
        return rows[:, None] if rows.ndim == 1 else rows

    def _space_of(self, rows: np.ndarray) -> spaces.Box:
        if rows.dtype == np.uint8:
            return spaces.Box(0, 255, rows.shape[1:], np.uint8)
        bound = LIMIT if self._name in VECTORS else np.inf
        return spaces.Box(-bound, bound, rows.shape[1:])
