"""Environments with the habits that people's own have. Each is a variation of `Match`."""

import os
import random
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers.utils import RunningMeanStd


class Match(gym.Env):
    """Six steps. Each shows a coin, and pays 1 for naming it."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.toss(), {}

    def coin(self):
        return int(self.np_random.integers(2))

    def toss(self):
        self.shown = self.coin()
        return np.float32([self.shown])

    def reward(self, action):
        return float(action == self.shown)

    def info(self):
        return {}

    def step(self, action):
        reward, self.steps = self.reward(action), self.steps + 1
        return self.toss(), reward, self.steps == 6, False, self.info()


class Dial(Match):
    """It pays for an action a quarter or three quarters of the way through its range."""

    def __init__(self, low, high, dtype="float32"):
        self.action_space = spaces.Box(low, high, (1,), np.dtype(dtype).type)

    def reward(self, action):
        assert action in self.action_space and action.dtype == self.action_space.dtype
        low, high = (float(each[0]) for each in (self.action_space.low, self.action_space.high))
        return 1 - 2 * abs((action[0] - low) / (high - low) - 0.25 - 0.5 * self.shown)


class Switches(Match):
    action_space = spaces.MultiBinary(3)

    def reward(self, action):
        assert action in self.action_space
        return float(np.mean(action == [self.shown, 1 - self.shown, 1]))


class Gears(Match):
    action_space = spaces.MultiDiscrete([2, 5], start=[0, -2])

    def reward(self, action):
        assert action in self.action_space
        return float(np.mean(action == [self.shown, 2 - 4 * self.shown]))


SPACES = {}


class AnySpaces(gym.Env):
    """Of the spaces that a test has put in `SPACES`."""

    def __init__(self):
        self.observation_space, self.action_space = SPACES["observation"], SPACES["action"]

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space, action
        return self.observation_space.sample(), 1.0, self.np_random.random() < 0.4, False, {}


class GlobalDraws(Match):
    def __init__(self, library):
        self.draw = {
            "numpy": lambda: np.random.randn() > 0,  # noqa: NPY002
            "python": lambda: random.gauss(0, 1) > 0,
            "torch": lambda: __import__("torch").randn(1).item() > 0,
            "space": lambda: self.action_space.sample(),
            "other space": lambda: self.goals.sample(),
        }[library]
        self.goals = spaces.Discrete(2)
        self.offset = 0 if "space" in library else self.draw()

    def coin(self):
        return int(self.draw())

    def reward(self, action):
        return super().reward(action) + self.offset


class Gusts(Match):
    def reward(self, action):
        return random.gauss(0, 1)


class OldGenerator(Match):
    def reset(self, *, seed=None, options=None):
        assert seed < 2**31
        return super().reset(seed=seed)


class Unseeded(Match):
    def reward(self, action):
        return np.random.default_rng().random()


class Mean:
    def __init__(self):
        self.total, self.count = np.zeros(1), 0


class Curriculum(Match):
    """Only the reward shows its state, which is of every plain kind."""

    episodes = 0

    def __init__(self):
        self.mean, self.recent, self.seen = Mean(), deque(maxlen=3), Counter()
        self.same_total, self.noise = self.mean.total, np.random.default_rng(0)

    def reset(self, **keywords):
        self.episodes += 1
        self.recent.append(self.noise.random())
        return super().reset(**keywords)

    def reward(self, action):
        self.mean.total += action
        self.mean.count += 1
        self.seen[self.steps, int(action)] += 1
        mean = self.same_total[0] / self.mean.count
        return float(self.episodes + sum(self.recent) + self.seen[0, 1] + mean)


class Stage(Enum):
    EASY, HARD = 1, 2


class Best(NamedTuple):
    episode: int
    stage: Stage


@dataclass(frozen=True)
class Difficulty:
    level: int = 0


@dataclass(slots=True)
class Task:
    bonus: int
    visits: int = 0


class Tidy(Match):
    """A curriculum whose state is in objects: changed in place, reordered, and replaced."""

    def __init__(self):
        self.stage, self.best, self.difficulty = Stage.EASY, Best(0, Stage.EASY), Difficulty()
        self.tasks, self.scale = deque(map(Task, (1, 10, 100))), RunningMeanStd()
        self.count, self.mean = SimpleNamespace(episodes=0), Mean()

    def reset(self, **keywords):
        self.count.episodes += 1
        self.difficulty = replace(self.difficulty, level=self.difficulty.level + 1)
        if self.count.episodes == 2:
            self.stage, self.best, self.mean = Stage.HARD, Best(2, Stage.HARD), Mean()
        self.tasks.rotate()
        self.task = self.tasks[0]
        return super().reset(**keywords)

    def reward(self, action):
        self.task.visits += 1
        self.mean.count += 1
        self.scale.update(np.float64([action]))
        stages = self.stage.value + self.best.stage.value + self.best.episode
        tasks = sum(each.bonus * each.visits for each in self.tasks)
        return stages + tasks + self.difficulty.level + self.mean.count + float(self.scale.mean)


class Entangled(Match):
    """Its containers hold each other, and things that are not plain."""

    def __init__(self):
        self.tasks = [{"wins": 0}, {"wins": 0}]
        self.task = self.tasks[0]
        self.stats = {"folder": Path(), "steps": 0, "by_episode": defaultdict(lambda: Counter())}

    def reset(self, **keywords):
        if self.tasks[0]["wins"] > 2 and len(self.tasks) == 2:
            self.task = {"wins": 0}
            self.tasks.append(self.task)
        return super().reset(**keywords)

    def reward(self, action):
        self.task["wins"] += int(action)
        self.stats["steps"] += 1
        (seen := self.stats["by_episode"][self.stats["steps"] // 10])[int(action)] += 1
        return float(sum(each["wins"] for each in self.tasks) + self.stats["steps"] + seen[0])


class Hoarder(Match):
    def __init__(self):
        self.history = []

    def reward(self, action):
        self.history += [0] * 1000
        return 0.0


class Hidden(Match):
    """Its state is in an iterator, as it might be in a native engine."""

    def __init__(self):
        self.levels = iter(range(10**6))

    def reset(self, **keywords):
        self.level = next(self.levels)
        return super().reset(**keywords)

    def reward(self, action):
        return float(self.level)


class HiddenButSaved(Hidden):
    def state_dict(self):
        return {"level": self.level}

    def load_state_dict(self, state):
        self.levels = iter(range(state["level"] + 1, 10**6))


class Connected(Curriculum):
    """It connects at its first reset, and its handle is of no use to another instance."""

    handle = None

    def reset(self, **keywords):
        self.handle = self.handle or id(self)
        assert self.handle == id(self)
        return super().reset(**keywords)


class OneEngine(Match):
    has_started = False

    def __init__(self, marks):
        if OneEngine.has_started:
            raise RuntimeError("The engine has already started.")
        OneEngine.has_started, self.mark = True, Path(marks, f"{os.getpid()}.open")
        self.mark.touch()

    def close(self):
        self.mark.rename(self.mark.with_suffix(".closed"))


class Closes(OneEngine):
    def __init__(self, marks):
        self.mark = Path(marks, f"{os.getpid()}-{time.monotonic_ns()}.open")
        self.mark.touch()


class Words(gym.Space):
    pass


class Mission(Match):
    """Shaped like MiniGrid."""

    observation_space = spaces.Dict(
        image=spaces.Box(0, 255, (7, 7, 3), np.uint8), direction=spaces.Discrete(4), mission=Words()
    )

    def toss(self):
        image = np.full((7, 7, 3), super().toss(), np.uint8)
        return {"image": image, "direction": 3, "mission": "Go"}


class Reports(Match):
    def reward(self, action):
        return np.float32([super().reward(action)])

    def info(self):
        won = {"is_success": True, "margin": np.float32([2])} if self.shown else {}
        return {"speed": 1.0, "_speed": 2.0, "text": "a", "undefined": np.nan, **won} | {
            "length": 2e-4
        }


class Wrong(Match):
    def __init__(self, how):
        self.how = how
        if how == "floats":
            self.observation_space = spaces.Box(0, 255, (1,), np.uint8)
        if how == "shape":
            self.observation_space = spaces.Box(0, 1, (3,))
        if how == "entry":
            self.observation_space = spaces.Dict(coin=Match.observation_space)

    def reset(self, **keywords):
        results = super().reset(**keywords)
        return results[0] if self.how == "no info" else results

    def step(self, action):
        observation, reward, ended, cut, info = super().step(action)
        if self.how == "nan":
            observation = np.float32([np.nan])
        if self.how == "four":
            return observation, reward, ended, info
        return observation, None if self.how == "no reward" else reward, ended, cut, info


class RareError(Curriculum):
    def reward(self, action):
        if self.episodes == 3 and self.steps == 4:
            raise ZeroDivisionError("a rare state")
        return super().reward(action)


gym.register("Wrong-v0", Wrong, max_episode_steps=10)
