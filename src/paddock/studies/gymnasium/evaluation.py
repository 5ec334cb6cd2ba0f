"""The evaluation job: score the policy beside random actions, and plot its learning."""

import dataclasses
import functools

from paddock.algos.evaluation import plot_training
from paddock.envs.settings import EnvSettings
from paddock.store.steps import Result, Step
from paddock.studies.gymnasium.episodes import playing_on
from paddock.studies.gymnasium.policies import policy_to_evaluate, random_policy
from paddock.training.evaluator import POLICY, evaluate_episodes


def evaluate(step: Step) -> Result:
    settings = EnvSettings.parse(step.settings["env"])
    players = {
        POLICY: functools.partial(
            playing_on, settings, functools.partial(policy_to_evaluate, step)
        ),
        "random": functools.partial(playing_on, settings, random_policy),
    }
    result = evaluate_episodes(step, players, batch_size=1)
    return dataclasses.replace(result, files=[*result.files, *plot_training(step)])
