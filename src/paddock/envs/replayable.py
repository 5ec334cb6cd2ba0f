"""Record each episode, so that it can be played again after a crash, or to debug it."""

import contextlib
import math
import struct
import traceback
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np

from paddock.errors import InputError, PaddockError
from paddock.files import atomic_write, require_format
from paddock.runtime import heartbeat
from paddock.runtime.messages import decode, encode

Episode = dict[str, Any]
"""Its `seed`, the environment's `state` before it, its `actions`, and a `checksum` of rewards."""
_EPISODE_FORMAT = 1
_OUTCOME = struct.Struct("d??")


class KeepsFailing(PaddockError):
    """The environment has raised at the very place where it did in an earlier process."""


class Replayable(gym.Wrapper):
    """Every reset takes a seed. A failure names the episode, and leaves a file to replay it."""

    env: Any

    def __init__(
        self, make: Callable[[], gym.Env], name: str, instance_seed: int, *, must_be_finite: bool
    ) -> None:
        self._name, self._instance_seed, self._must_be_finite = name, instance_seed, must_be_finite
        self._seed: int | None = None
        self._state: dict[str, Any] | None = None
        self._actions: list[np.ndarray] = []
        self._checksum = 0
        # After a crash that Python cannot report, the next process says where it is at all times.
        self._is_careful = heartbeat.has_predecessor()
        super().__init__(self._guarded(make))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._seed, self._state, self._actions, self._checksum = seed, self.env.state_dict(), [], 0
        observation, info = self._guarded(lambda: self.env.reset(seed=seed))
        self._require_finite(observation)
        return observation, info

    def step(self, action: Any) -> Any:
        self._actions.append(np.array(action))
        results = self._guarded(self.env.step, action)
        self._checksum = zlib.crc32(_OUTCOME.pack(*results[1:4]), self._checksum)
        # Nothing acts on the observation that comes with a termination.
        self._require_finite({} if results[2] else results[0], results[1])
        return results

    def episode(self) -> Episode:
        """As far as it has come."""
        start = {"seed": self._seed, "state": self._state}
        return start | {"actions": np.array(self._actions), "checksum": self._checksum}

    def take_over(self, state: dict[str, Any] | None) -> None:
        """On a new environment: carry on from where another stood between two episodes."""
        if state:
            self._seed = state["first_seed"]
            self._guarded(self.env.load_state_dict, state)
            for each in state["lost"]:
                heartbeat.announce_not_repeatable(
                    f"A restart lost the environment's attribute {each}. If episodes depend on "
                    "it, give the environment state_dict and load_state_dict."
                )

    def replay(self, episode: Episode) -> Any:
        """On a new environment. Returns the last observation, or None if it went otherwise."""
        self.take_over(episode["state"])
        observation, _ = self.reset(seed=episode["seed"])
        for action in episode["actions"]:
            observation, _, terminated, truncated, _ = self.step(action)
            if terminated or truncated:
                return None
        return observation if episode["checksum"] in (None, self._checksum) else None

    @property
    def _place(self) -> str:
        if self._seed is None:
            return f"{self._name}, as it was made"
        call = f"step {len(self._actions)}" if self._actions else "the reset"
        return f"{self._name}, in {call} of the episode with seed {self._seed}"

    def _guarded(self, call: Callable[..., Any], *arguments: Any) -> Any:
        heartbeat.beat()  # For each environment, so that a slow chunk does not look frozen.
        try:
            if not self._is_careful:
                return call(*arguments)
            with heartbeat.working_on(self._place):
                return call(*arguments)
        except PaddockError:
            raise
        except Exception as error:
            self._fail(error)

    def _require_finite(self, observation: Any, reward: float = 0.0) -> None:
        if self._must_be_finite and not (math.isfinite(reward) and is_finite(observation)):
            what = "An observation" if math.isfinite(reward) else "A reward"
            raise InputError(self._told(f"{what} is not finite"))

    def _told(self, what: str) -> str:
        told = f"{what} in {self._place}."
        if self._seed is not None and (folder := heartbeat.step_folder()):
            with contextlib.suppress(OSError):
                path = self._save(folder / f"failed_episode_{self._seed}.npz")
                told += f" To replay it: paddock replay {path}"
        return told

    def _fail(self, error: Exception) -> NoReturn:
        told = self._told(repr(error))
        if heartbeat.has_failed_at(self._place) and not may_pass(error):
            traceback.print_exception(error)
            raise KeepsFailing(f"Twice it has met {told}") from None
        heartbeat.blame(self._place)
        error.add_note(told)
        raise error

    def _save(self, path: Path) -> Path:
        episode = self.episode()
        state = np.frombuffer(encode([self._instance_seed, episode["state"]]), np.uint8)
        with atomic_write(path) as file:
            plain = {"seed": episode["seed"], "actions": episode["actions"]}
            np.savez(file, format=_EPISODE_FORMAT, state=state, **plain)
        return path


def may_pass(error: Exception) -> bool:
    """As a lost connection or a lack of memory may, even if it strikes twice in one place."""
    is_wrong_path = isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError)
    return isinstance(error, heartbeat.MAY_COME_FROM_OUTSIDE) and not is_wrong_path


def is_finite(observation: Any) -> bool:
    if isinstance(observation, dict):
        return all(map(is_finite, observation.values()))
    return observation.dtype.kind != "f" or bool(np.isfinite(observation).all())


def read_failed_episode(path: Path) -> tuple[int, Episode]:
    """The seed with which its environment was made, and the episode up to its failure."""
    try:
        with np.load(path) as stored:
            require_format(path, int(stored["format"]), _EPISODE_FORMAT)
            instance_seed, state = decode(stored["state"].tobytes())
            plain = {"seed": int(stored["seed"]), "actions": stored["actions"]}
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is no failed_episode_*.npz of a step.") from None
    return instance_seed, plain | {"state": state, "checksum": None}
