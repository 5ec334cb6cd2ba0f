"""The loop: its episodes, its target, its models and its checkpoints."""

import shutil

import numpy as np
import pytest
from helpers import make_repository, placed

from paddock.config.settings import SiteSettings
from paddock.errors import PaddockError
from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES
from paddock.runtime.parallel.driver import in_this_process
from paddock.studies.neuroevolution import evolution
from paddock.studies.neuroevolution.evolution import Evolution
from paddock.studies.neuroevolution.policies.model import Model
from paddock.studies.neuroevolution.settings import SearchSettings
from paddock.studies.neuroevolution.trials import design_of, make_worker, player
from paddock.training.history import read_history


def evolve(folder, tamper=lambda task, answer: answer, name="simple_evolution", **evolution):
    """`tamper` sees every task and its answer."""
    evolution = {"generations": 6, "validation_episodes": 7, "save_every": 2, **evolution}
    given = {"strategy": {"name": name, "population": 20}, "evolution": evolution}
    settings = SearchSettings.parse({"env": {"id": "CartPole-v1", "max_episode_steps": 60}} | given)
    answer = player(settings.env, design_of(settings))
    map_tasks = in_this_process(lambda task: tamper(task, answer(task)))
    return Evolution(settings, map_tasks, folder, SiteSettings()).run()


def test_a_generation_shares_its_episodes_and_no_other_meets_them(tmp_path):
    tasks = []
    result = evolve(tmp_path, lambda *both: tasks.append(both) or both[1], chunk_size=64)
    training = [task["seeds"] for task, _ in tasks if task["seeds"].shape == (21, 5)]
    assert len(training) == 6 and all((seeds == seeds[0]).all() for seeds in training)
    assert len({seed for task, _ in tasks for seed in task["seeds"].ravel()}) == 6 * 5 + 3 * 7
    steps = sum(answer.lengths.sum() for _, answer in tasks if len(answer.lengths) == 21)
    assert result.metrics["training_samples"] == steps
    assert [name for name in result.files if "/" in name] == [
        f"models/generation_00000{n}.npz" for n in (2, 4, 6)
    ]
    assert evolve(tmp_path / "other", chunk_size=3).digest == result.digest


def test_only_a_validated_score_stops_it_and_makes_the_best_model(tmp_path):
    validations = iter([50.0, 10.0, 99.0, 10.0])

    def tamper(task, answer):
        is_validation = task["seeds"].shape[1] == 1
        total = (
            next(validations) if is_validation else 100 + task["members"][0]["weights"].sum() ** 2
        )
        return answer._replace(returns=answer.returns * 0 + total)

    reached = evolve(tmp_path / "a", tamper, target_return=90, save_every=1).metrics
    assert (reached["generations"], reached["target_reached"]) == (3, 1)
    validations = iter([10.0, 50.0, 20.0])
    missed = evolve(tmp_path, tamper, target_return=90, generations=3, save_every=1).metrics
    assert (missed["target_reached"], missed["validation_return"]) == (0, 50)
    names = "model_best", "models/generation_000002", "model_final", "models/generation_000003"
    best, second, final, third = (Model.load(tmp_path / f"{each}.npz").digest() for each in names)
    assert best == second != final == third


@pytest.mark.parametrize("name", ["simple_evolution", "cma_es", "neat"])
def test_it_resumes_exactly_also_past_a_damaged_checkpoint(tmp_path, name):
    calls = []

    def interrupt(task, answer):
        calls.append(task)
        if len(calls) in (5, 15):
            raise KeyboardInterrupt
        return answer

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            evolve(tmp_path, interrupt, name)
    _, newest = sorted(tmp_path.glob("model_latest_*"))
    newest.write_bytes(newest.read_bytes()[:500])
    calls = [None] * 15
    resumed = evolve(tmp_path, interrupt, name)
    assert len(calls) - 15 == 5 * 3 + 3  # All but the first generation, and the validations.
    assert resumed == evolve(tmp_path / "undisturbed", name=name)


def test_more_generations_carry_on_a_finished_run_to_the_same_bits(tmp_path, monkeypatch):
    def result_and_tasks(overrides):
        step, tasks = placed("ES_smoke", overrides).plan.own[0], []
        answer = make_worker(step)
        map_tasks = in_this_process(lambda task: tasks.append(task) or answer(task))
        step.finish(result := evolution.evolve(step, map_tasks))
        assert step.is_finished()
        return result, len(tasks)

    monkeypatch.chdir(make_repository(tmp_path))
    whole, all_tasks = result_and_tasks("")
    shutil.rmtree("results")
    result_and_tasks("evolution.generations=5 seed=1")
    result_and_tasks("evolution.generations=4")
    assert result_and_tasks("") == (whole, all_tasks - 4 * 7 - 2)


def test_the_command_line_chooses_the_strategy_over_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(make_repository(tmp_path))
    text = "defaults: [ES_base]\nstrategy: {name: openai_es}"
    (tmp_path / "config/experiment/Mine.yaml").write_text(text)
    chosen = [plan_experiment("Mine", each, STUDIES).settings for each in ("", "strategy=neat")]
    assert [each.strategy.name for each in chosen] == ["openai_es", "neat"]


def test_a_return_that_is_no_number_ranks_last(tmp_path):
    def spoil(task, answer, rows=slice(1)):
        if task["seeds"].shape[1] > 1:
            answer.returns[rows, 0] = np.inf
        return answer

    assert evolve(tmp_path, spoil).metrics["members_failed"] == 6 * 3
    assert all(row["return/best"] <= 60 for row in read_history(tmp_path))
    with pytest.raises(PaddockError, match="gave every member a return such as inf"):
        evolve(tmp_path / "all", lambda *both: spoil(*both, slice(None)))
