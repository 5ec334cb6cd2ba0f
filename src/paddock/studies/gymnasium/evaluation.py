"""The evaluation job: score the policy beside random actions, and plot its learning."""

from paddock.algos.evaluation import plot_training
from paddock.envs.environments import make_env
from paddock.envs.settings import EnvSettings
from paddock.files import hash_json
from paddock.runtime import heartbeat
from paddock.runtime.records import RecordStore
from paddock.store.steps import Result, Step
from paddock.studies.gymnasium.episodes import play_episode, policy_of
from paddock.training.returns import RECORDS_FILE, metrics_of, require_finite_return, write_records


def evaluate(step: Step) -> Result:
    settings, seed = EnvSettings.parse(step.settings["env"]), step.settings["seed"]
    store = RecordStore(step.folder, "episodes", step.settings["episodes"])
    with make_env(settings) as env:
        policy = policy_of(step, env)
        heartbeat.report_progress(store.done)
        for index in store.missing():
            by_chance = play_episode(env, lambda _: env.action_space.sample(), seed, index)
            record = play_episode(env, policy, seed, index)
            for each in (record, by_chance):
                require_finite_return(settings.id, index, each["return"])
            store.add(index, {**record, "random_return": by_chance["return"]})

    write_records(step.folder, records := store.read())
    metrics = metrics_of(records, baselines=["random_return"])
    return Result(hash_json(records), metrics, [RECORDS_FILE, *plot_training(step)])
