"""Score a policy during its training, on episodes that neither that nor the test has."""

from statistics import fmean, pstdev

from paddock.algos.agent import Agent
from paddock.envs.environments import make_env
from paddock.envs.settings import EnvSettings
from paddock.seeds import episode_seed
from paddock.store.steps import Step
from paddock.studies.gymnasium.episodes import play_episode
from paddock.studies.gymnasium.policies import trained_policy
from paddock.training.evaluator import means_of


def validate(step: Step, agent: Agent) -> dict[str, float]:
    """Always the same episodes, in a new environment."""
    seeds = (
        episode_seed(0, "validation", e) for e in range(step.settings["validation"]["episodes"])
    )
    with make_env(EnvSettings.parse(step.settings["env"])) as env:
        records = [play_episode(env, trained_policy(agent), seed) for seed in seeds]
    returns = [each["return"] for each in records]
    return {
        "return": fmean(returns),
        "deviation": pstdev(returns),
        "length": fmean(each["length"] for each in records),
        **means_of([each["info"] for each in records], prefix=""),
    }
