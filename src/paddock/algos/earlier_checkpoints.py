"""A training's checkpoint of version 1, in the form of the present one."""

from typing import Any

from paddock.algos.runner import Runner
from paddock.envs.layout import RowLayout

State = dict[str, Any]


def with_counts(state: State, runner: Runner) -> State:
    """Every update had `rollout_steps` steps, and no row had an action mask."""
    if state["format"] != 1:
        return state
    steps = state["updates"] * runner.settings.rollout_steps
    return state | {
        "steps": steps,
        "samples": steps * runner.envs.num_envs * runner.ranks.count,
        "row_bytes": RowLayout(runner.agent.layout.space).row_bytes,
        "replay": state["replay"] and state["replay"] | {"step": steps},
    }


def upgraded(state: State, runner: Runner) -> State:
    """Its `parts` are the learner's attributes of the same names."""
    if state["format"] != 1:
        return state
    if "optimiser" in (parts := state["parts"]):  # PPO's held its rate after the schedule.
        parts["optimiser"]["param_groups"][0]["lr"] = runner.learner.settings.learning_rate
    changes = [["state_dict", f"0.{name}", part] for name, part in parts.items()]
    arrays = {"envs": state["arrays"], "learner": {"changes": changes}}
    return with_counts(state, runner) | {"arrays": arrays}
