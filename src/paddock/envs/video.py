"""Record a video of an episode with the environment's own renderer."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from paddock.errors import InputError
from paddock.files import save_gif

_FRAMES_PER_S, _LARGEST_PX = 20, (480, 480)


class Video:
    """The first `duration_s` of an episode of `env`, which renders to `rgb_array`."""

    def __init__(self, env: Any, name: str, duration_s: float) -> None:
        self._env, self._name, self._duration_s = env, name, duration_s
        self._steps_per_s = env.metadata.get("render_fps", _FRAMES_PER_S)
        self._every = max(round(self._steps_per_s / _FRAMES_PER_S), 1)
        self._steps = itertools.count()
        self._frames: list[Image.Image] = []

    def watch(self) -> None:
        """Call it before every step."""
        number = next(self._steps)
        if number % self._every == 0 and number < self._duration_s * self._steps_per_s:
            try:
                frame = Image.fromarray(np.asarray(self._env.render()))
            except Exception as error:  # Each renderer has its own ways of lacking a library.
                raise InputError(f"{self._name} cannot be rendered here: {error}") from None
            frame.thumbnail(_LARGEST_PX)
            self._frames.append(frame.quantize())

    def save(self, path: Path) -> None:
        save_gif(self._frames, 1000 * self._every / self._steps_per_s, path)
