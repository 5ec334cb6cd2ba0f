"""Scoring and training go on past a route that crashes the simulator, and past a restart."""

import dataclasses
import shutil

import numpy as np
import pytest
from helpers import events, read, supervisor_in, watched
from pools import SteppedPool

from paddock.envs.launch import add_workers
from paddock.envs.settings import ChunkSpec
from paddock.runtime.supervised import finish, worker_for
from paddock.store.steps import Step
from paddock.studies.driving.baselines import score_baselines


@pytest.fixture
def scored(built):
    """The undisturbed baselines step."""
    [folder] = built[1].glob("steps/baselines-*")
    step = Step.load(folder)
    routes = [built[0] / each for each in step.after["routes"]]
    return dataclasses.replace(step, after={"routes": routes})


def test_in_training_only_the_simulator_that_crashes_leaves_it_out(scored, tmp_path):
    arguments = {"town": [str(*scored.after["routes"])] * 16, "autoreset_mode": "SameStep"}
    chunks = [
        ChunkSpec(factory="bad_routes:chunk", arguments={"fault": each, **arguments})
        for each in ("abort", None)
    ]

    def play():
        pool = SteppedPool.connect(addresses)
        pool.reset(seed=0)
        steps = [pool.step(np.tile(np.float32([0, 0.3]), (32, 1))) for _ in range(20)]
        return steps, pool.snapshot()

    with supervisor_in(tmp_path) as supervisor:
        addresses = add_workers(supervisor, chunks, cores=2)
        steps, journals = watched(supervisor, play)
    assert [list(journal.set_aside) for journal in journals] == [["route 1 of Hazel"], []]
    terminated, truncated = (np.array([step[part] for step in steps]) for part in (2, 3))
    assert truncated[5, :16].any() and truncated.sum() == truncated[5, :16].sum()
    assert not terminated[5].any()
    assert {each["process"] for each in events(tmp_path, "restarted")} == {"simulator-0"}


def records_of(step):
    return read(step.folder / "expert_records.json")["_checkpoint"]["records"]


@pytest.mark.soak
def test_in_evaluation_it_counts_as_failed_and_the_others_score_as_ever(scored, tmp_path):
    step = dataclasses.replace(scored, folder=tmp_path / "steps/baselines-0")
    step.save()
    with supervisor_in(tmp_path) as supervisor:
        finish(step, supervisor, worker_for(step, "baselines", "bad_routes:score_baselines"))
    ours, calm = ([each["scores"] for each in records_of(done)] for done in (step, scored))
    assert ours[1]["score_composed"] < 5 < calm[1]["score_composed"]
    assert ours[:1] + ours[2:] == calm[:1] + calm[2:]
    metrics = step.result().metrics
    assert metrics["expert_routes_set_aside"] == 1
    mean = sum(each["score_composed"] for each in ours) / 4
    assert metrics["expert_driving_score"] == pytest.approx(mean)


def test_evaluation_resumes_and_scores_each_route_once(scored, tmp_path):
    step = dataclasses.replace(scored, folder=tmp_path / "baselines-0")
    drives = shutil.copytree(scored.folder / "drives", step.folder / "drives")
    (drives / "expert_2.json").unlink()
    kept = {path: path.stat().st_ino for path in drives.iterdir()}
    assert score_baselines(step).digest == scored.result().digest
    assert {path: path.stat().st_ino for path in kept} == kept
    assert [record["index"] for record in records_of(step)] == [0, 1, 2, 3]
