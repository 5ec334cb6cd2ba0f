"""Play an evaluation's episodes, one after another in one environment."""

import base64
import contextlib
import zlib
from collections.abc import Callable, Iterator

import gymnasium as gym

from paddock.envs.action_masks import ACTION_MASK
from paddock.envs.environments import make_env
from paddock.envs.replayable import Replayable
from paddock.envs.settings import EnvSettings
from paddock.runtime import heartbeat
from paddock.runtime.messages import decode, encode
from paddock.runtime.records import Record
from paddock.studies.gymnasium.policies import PolicyForEpisode
from paddock.training.evaluator import PRIVATE, PlayEpisodes, went_alike


def play_episode(
    env: Replayable, policies: PolicyForEpisode, seed: int, watch: Callable[[], None] = lambda: None
) -> Record:
    """`watch` is called before every step."""
    policy, (observation, info) = policies(seed), env.reset(seed=seed)
    total, steps, terminated, truncated = 0.0, 0, False, False
    while not (terminated or truncated):
        watch()
        action = policy(observation, info.get(ACTION_MASK))
        observation, reward, terminated, truncated, info = env.step(action)
        total, steps = total + float(reward), steps + 1
    episode = env.episode()
    info.pop(ACTION_MASK, None)
    private = {
        "state": base64.b64encode(encode(episode["state"])).decode(),
        "checksum": zlib.crc32(encode([observation, episode["actions"]]), episode["checksum"]),
    }
    record = {"return": total, "length": steps, "terminated": terminated, "info": info}
    return record | {PRIVATE: private}


@contextlib.contextmanager
def playing_on(
    settings: EnvSettings, policy_for: Callable[[gym.Env], PolicyForEpisode], earlier: list[Record]
) -> Iterator[PlayEpisodes]:
    """With the environment as the `earlier` episodes left it, so that a kill changes no score.

    Playing the last of them again usually brings it there. If that goes differently, it has state
    that was not saved, and all of them are played again.
    """
    last = max(len(earlier) - 1, 0)
    for first in (last, 0, None):
        with make_env(settings) as env:
            policies = policy_for(env)
            if earlier:
                state = earlier[last if first is None else first][PRIVATE]["state"]
                env.take_over(decode(base64.b64decode(state)))
            if first is None:
                heartbeat.announce_not_repeatable(
                    f"After a restart, {settings.id} played its earlier test episodes differently."
                )
            elif not all(_repeats(env, policies, each) for each in earlier[first:]):
                continue
            yield lambda seeds: [play_episode(env, policies, each) for each in seeds]  # noqa: B023
            return


def _repeats(env: Replayable, policies: PolicyForEpisode, record: Record) -> bool:
    return went_alike(play_episode(env, policies, record["seed"]), record)
