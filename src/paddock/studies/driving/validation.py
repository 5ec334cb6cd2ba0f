"""Score a policy during its training, on routes that neither that nor the test has."""

from paddock.algos.agent import Agent
from paddock.driving.observers import Observer
from paddock.driving.result_file import mean_scores
from paddock.driving.routes.stage import Stage
from paddock.driving.settings import TaskSettings
from paddock.driving.trials import all_trials, conditions_of, run_trials
from paddock.store.steps import Step
from paddock.studies.driving.policies import agent_driver


def validate(step: Step, agent: Agent) -> dict[str, float]:
    """By the evaluation's rules, with the training's simulator, car and traffic."""
    stages = [Stage.load(folder) for folder in step.after["validation_routes"]]
    task, conditions = TaskSettings.parse(step.settings["task"]), conditions_of(step)
    driver = agent_driver(agent, Observer(task, stages[0], conditions), task)
    records = run_trials(all_trials(stages, 0, "validation"), conditions, driver)
    return mean_scores(list(records))
