"""The evaluation job: score the policy beside random actions, and plot its learning."""

from statistics import fmean, pstdev

from paddock.experiment.files import hash_json, read_json, write_json
from paddock.experiment.progress import ProgressMeter
from paddock.experiment.steps import Result, Step
from paddock.gym_tasks.episodes import play_episode, policy_of
from paddock.learners.evaluation import plot_training
from paddock.pool.environments import make_env
from paddock.pool.settings import EnvSettings
from paddock.supervisor import pulse

RECORDS_FORMAT = 1


def evaluate(step: Step) -> Result:
    """Each episode's record is stored as it ends, so none is played twice."""
    count, seed = step.settings["episodes"], step.settings["seed"]
    paths = [step.folder / "episodes" / f"{index}.json" for index in range(count)]
    done = sum(path.exists() for path in paths)
    meter = ProgressMeter(step.folder, done, count, "episodes")
    with make_env(EnvSettings.parse(step.settings["env"])) as env:
        policy = policy_of(step, env)
        pulse.report_progress(done)
        for index, path in enumerate(paths):
            if not path.exists():
                by_chance = play_episode(env, lambda _: env.action_space.sample(), seed, index)
                record = play_episode(env, policy, seed, index)
                write_json(path, {**record, "random_return": by_chance["return"]})
                pulse.report_progress(done := done + 1)
                meter.report(done)

    records = [read_json(path) for path in paths]
    write_json(step.folder / "records.json", {"format": RECORDS_FORMAT, "episodes": records})
    returns = [record["return"] for record in records]
    metrics = {
        "test_return": fmean(returns),
        "test_deviation": pstdev(returns),
        "test_length": fmean(record["length"] for record in records),
        "random_return": fmean(record["random_return"] for record in records),
        "test_episodes": count,
    }
    rounded = {key: round(value, 3) for key, value in metrics.items()}
    return Result(hash_json(records), rounded, ["records.json", *plot_training(step)])
