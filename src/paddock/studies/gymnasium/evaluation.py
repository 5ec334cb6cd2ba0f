"""The evaluation job: score the policy beside random actions, and plot its learning."""

import dataclasses
from collections.abc import Sequence

from paddock.algos.evaluation import plot_training
from paddock.envs.environments import make_env
from paddock.envs.settings import EnvSettings
from paddock.runtime.records import Record
from paddock.store.steps import Result, Step
from paddock.studies.gymnasium.episodes import play_episode, policy_of
from paddock.training.evaluator import evaluate_episodes


def evaluate(step: Step) -> Result:
    with make_env(EnvSettings.parse(step.settings["env"])) as env:
        policy = policy_of(step, env)

        def play(seeds: Sequence[int]) -> list[Record]:
            [seed] = seeds
            at_random = play_episode(env, lambda _: env.action_space.sample(), seed)
            return [play_episode(env, policy, seed) | {"random_return": at_random["return"]}]

        result = evaluate_episodes(step, play, batch_size=1, baselines=["random_return"])
    return dataclasses.replace(result, files=[*result.files, *plot_training(step)])
