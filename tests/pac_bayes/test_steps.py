"""The prior and the shards, with a robot of the user's own."""

import numpy as np
import pytest
import torch
from helpers import events, make_repository, placed
from toy_robots import Archer

from paddock.cli.rebuild import _portable
from paddock.errors import InputError
from paddock.runtime.parallel.driver import in_this_process
from paddock.runtime.process import ProcessFailed
from paddock.store.publishing import publish_file
from paddock.studies.pac_bayes import jobs
from paddock.studies.pac_bayes.certificate import choose_posterior
from paddock.studies.pac_bayes.gradients import advantages_of, gradient_of, make_worker
from paddock.studies.pac_bayes.matrix import fill_shard, join_shards, joined
from paddock.studies.pac_bayes.policies import draw_policies, policies_before
from paddock.studies.pac_bayes.prior import learn_prior

ARCHER = "robot.name='toy_robots:Archer' certificate.environments=6 untrained_environments=0"
GIVEN = "prior.given={mu:mu.npy,logvar:logvar.pt,first_seed:900,environments:5}"


@pytest.fixture
def planned(tmp_path, monkeypatch):
    monkeypatch.chdir(make_repository(tmp_path))
    np.save("mu.npy", [1.0, -2.0, 3.0])
    torch.save({"0": torch.nn.Parameter(torch.tensor([0.0, 2.0, -2.0]))}, "logvar.pt")

    def steps(overrides=""):
        return placed("PAC_smoke", f"{ARCHER} {overrides}").plan.own

    return steps


@pytest.fixture
def shard(planned):
    def first(overrides=""):
        policies, shard, *_ = planned(f"{GIVEN} {overrides}")
        policies.finish(draw_policies(policies))
        return shard

    return first


def test_the_gradient_is_that_of_the_expected_cost():
    mu, sigma, scale = np.array([0.5, -1.0]), np.array([0.5, 2.0]), np.array([3.0, 1.0])
    noise = np.random.default_rng(0).standard_normal((200_000, 2))
    costs = np.square(np.concatenate([mu + sigma * noise, mu - sigma * noise])) @ scale
    found = gradient_of(noise, sigma, advantages_of(costs, ranked=False))
    assert found == pytest.approx(np.array([2 * scale * mu, scale * sigma**2]), rel=0.03)
    utilities = np.array([0, np.log(3), 0, np.log(3 / 2)])
    ranked = advantages_of(np.array([0.9, 0.1, 0.8, 0.5]), ranked=True)
    assert ranked == pytest.approx(1 / 4 - utilities / utilities.sum())
    assert not advantages_of(np.ones(4), ranked=True).any()


@pytest.mark.parametrize("keep", ["final", "best"])
def test_the_prior_learns_on_its_own_seeds_and_resumes_exactly(planned, monkeypatch, keep):
    rates = "mu_learning_rate:0.2,logvar_learning_rate:0.2"
    settings = f"prior={{iterations:60,{rates},environments:7,keep:{keep}}}"
    step, seeds, costs = planned(settings)[0], [], Archer.costs

    def watched(robot, seed, policies):
        seeds.append(seed)
        if len(seeds) == 101:
            raise KeyboardInterrupt
        return costs(robot, seed, policies)

    monkeypatch.setattr(Archer, "costs", watched)
    with pytest.raises(KeyboardInterrupt):
        learn_prior(step, in_this_process(make_worker(step)))
    resumed = learn_prior(step, in_this_process(make_worker(step)))
    assert len(seeds) == 60 * 4 + 1 and set(seeds) == set(range(1_000_000, 1_000_007))
    for path in step.folder.glob("model_latest_*"):
        path.unlink()
    assert learn_prior(step, in_this_process(make_worker(step))) == resumed
    with np.load(step.folder / "prior.npz") as prior:
        assert prior["mu"] == pytest.approx([1, -2, 3], abs=0.4) and prior["logvar"].max() < 0


def test_policies_come_from_a_given_prior_however_many_there_are(planned, shard):
    assert "prior" not in [step.kind for step in planned(GIVEN)]
    few, many = policies_before(shard()), policies_before(shard("certificate.policies=3000"))
    assert (few == many[:8]).all()
    assert many.mean(axis=0) == pytest.approx([1, -2, 3], abs=0.15)
    assert many.std(axis=0) == pytest.approx(np.exp([0, 1, -1]), rel=0.05)
    np.save("mu.npy", np.zeros(4))
    with pytest.raises(InputError, match=r"mu\.npy has 4 weights, but the robot takes 3"):
        shard()


def test_a_prior_of_a_newer_format_is_refused(planned):
    np.savez("prior.npz", format=2, mu=np.zeros(3), logvar=np.zeros(3))
    [step] = (e for e in planned(GIVEN.replace("mu.npy", "prior.npz")) if e.kind == "policies")
    with pytest.raises(InputError, match=r"^\S*prior\.npz has format version 2"):
        draw_policies(step)


def test_more_environments_add_shards_and_keep_the_old(planned):
    few, more = (
        {step.folder for step in planned(f"certificate.environments={n}") if step.kind == "shard"}
        for n in (100, 200)
    )
    assert few < more and len(more - few) == 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("prior.first_seed=5", r"prior \(5 to .*\) and certificate \(0 to 5\) overlap"),
        ("test.first_seed=2", "certificate .* and test .* overlap"),
        ("test.first_seed=999_990", "prior .* and test .* overlap"),
        (f"{GIVEN} certificate.first_seed=904", r"prior\.given .* void the bound"),
        ("prior.given={mu:mu.npy,logvar:logvar.pt}", r"prior\.given\.first_seed' is missing"),
        (GIVEN.replace("mu.npy", "no.npy"), r"prior\.given\.mu': there is no file no\.npy"),
        ("robot.name=quadrotr", "Did you mean 'quadrotor'"),
        ("robot.name=biped robot.arguments.stride=3", "Did you mean 'strides'"),
    ],
)
def test_unsound_settings_are_refused(planned, overrides, message):
    with pytest.raises(InputError, match=message):
        planned(overrides)


@pytest.mark.parametrize(
    ("flaw", "message"),
    [("'1.5'", "policy 1 a cost of 1.5 for seed 3"), ("remembers", "full reset")],
)
def test_an_unsound_robot_gets_no_matrix_at_a_second_try_either(shard, flaw, message):
    step = shard(f"robot.arguments.flaw={flaw}")
    for _ in range(2):
        with pytest.raises(InputError, match=message):
            fill_shard(step)


@pytest.mark.parametrize(
    ("flaw", "failed", "restarts"),
    [("'nan'", [1], 0), ("'crashes once'", [], 1), ("crashes", range(8), 2)],
)
def test_a_failed_rollout_costs_the_most_and_a_passing_fault_nothing(shard, flaw, failed, restarts):
    jobs.fill(step := shard(f"robot.arguments.flaw={flaw}"))
    expected = np.array([Archer().costs(seed, policies_before(step)) for seed in range(6)], "f4")
    expected[3, list(failed)] = 1
    costs, count = joined([step.folder])
    assert (costs == expected).all() and count == len(failed)
    assert len(events(step.experiment_folder, "restarted")) == restarts


def test_the_reset_is_checked_in_rows_of_an_earlier_process_too(shard):
    step = shard("robot.arguments.flaw=remembers")
    robot, policies = Archer("remembers"), policies_before(step)
    np.save(step.folder / "costs.npy", [robot.costs(seed, policies) for seed in range(6)])
    with pytest.raises(InputError, match="full reset"):
        fill_shard(step)


def test_a_prior_that_records_its_seeds_is_not_taken_at_another_word(planned):
    np.savez("prior.npz", mu=np.zeros(3), logvar=np.zeros(3), first_seed=900, environments=6)
    given = GIVEN.replace("mu.npy", "prior.npz")
    with pytest.raises(InputError, match="Give first_seed: 900, environments: 6"):
        planned(given)
    assert draw_policies(planned(given.replace(":5}", ":9}"))[0]).digest


def test_a_changed_input_of_the_robots_changes_every_step(planned, tmp_path):
    folders = []
    for text in ("flat", "steep"):
        (tmp_path / "world.xml").write_text(text)
        folders.append({step.folder for step in planned("robot.inputs=[world.xml]")})
    assert not folders[0] & folders[1]


def test_the_robots_inputs_are_found_from_a_rebuilds_folder(planned, tmp_path):
    (tmp_path / "world.xml").touch()
    build = placed("PAC_smoke", f"{ARCHER} robot.inputs=[world.xml]").build
    moved = _portable(build.settings, build.path_keys)
    assert moved["robot"]["inputs"] == [str(tmp_path / "world.xml")]


def test_a_target_brings_its_sources_and_removes_what_it_outdates(planned):
    for count in (6, 9):
        target = placed("PAC_smoke", f"{ARCHER} {GIVEN} certificate.environments={count}")
        policies, shard, matrix, posterior, *_ = target.plan.own
        works = draw_policies, fill_shard, join_shards, choose_posterior
        for step, work in zip((policies, shard, matrix, posterior), works, strict=True):
            step.finish(work(step))
        publish_file(target.build, "certificate.json" if count == 6 else "costs.npy")
        results = matrix.experiment_folder
        later = {"certificate.json", "posterior.npy"} if count == 6 else set()
        assert {path.name for path in results.glob("*.*")} == {"policies.npy", "costs.npy", *later}
        assert len(np.load(results / "costs.npy")) == count


def test_a_robot_that_always_crashes_gets_no_matrix(shard):
    with pytest.raises(ProcessFailed, match="on environment"):
        jobs.fill(shard("robot.arguments.flaw='always crashes' site.restarts=1"))


def test_a_robot_in_torch_is_told_of_its_shards_gpu(shard, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    jobs.fill(shard("robot.uses_torch=true site.gpus=[7]"))
    assert (tmp_path / "devices.txt").read_text().splitlines() == ["cpu 4,7", "cuda 7"]
