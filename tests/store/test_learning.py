"""The store with real trainings: models as edges, shared trainings, and edits to paddock itself."""

import os
import shutil
from pathlib import Path

import pytest
import torch
from helpers import (
    ROOT,
    build,
    digest_in,
    edit,
    jobs_in_plan,
    make_lab,
    metrics_of,
    paddock,
    read,
    snakemake,
    stored,
)

from paddock.errors import InputError
from paddock.training.checkpoints import load_checkpoint


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    """`Scored` evaluates `Tuned`, which starts from `Pay`. One command builds them from nothing."""
    repository = make_lab(tmp_path_factory.mktemp("chain"))
    return repository, build(repository, "Scored")


@pytest.fixture
def lab(chain, tmp_path, monkeypatch):
    monkeypatch.chdir(copy := shutil.copytree(chain[0], tmp_path / "my lab", symlinks=True))
    return copy


def weights_of(name):
    return load_checkpoint(Path("results", name, "model_final.pth"))["agent"]["weights"]


def test_one_command_pretrains_tunes_and_evaluates(chain, lab):
    assert jobs_in_plan(chain[1]) == {"train": 2, "evaluate": 3, "publish": 1}
    for name in ("Pay", "Tuned", "Scored"):
        assert metrics_of(lab, name)["test_return"] == pytest.approx(1111, abs=0.1)
    source, tuned = weights_of("Pay"), weights_of("Tuned")
    layers = [name for name in source if name.endswith("weight")]
    assert all(torch.allclose(source[name], tuned[name], atol=1e-4) for name in layers)
    assert not all(torch.equal(source[name], tuned[name]) for name in layers)


def test_an_edit_upstream_trains_the_source_again_first(lab, to_run):
    edit(Path("config/experiment/Scored.yaml"), "[Pay]", "[Pay]\nenv: {arguments: {path: own.txt}}")
    Path("own.txt").write_text("0")
    assert to_run("Scored")[0] == ["evaluate"]
    edit(Path("bonus.txt"), "1000", "2000")
    kinds, told = to_run("Scored")
    assert kinds.count("train") == 2 and "train runs again, as bonus.txt has changed" in told


def test_a_source_is_as_its_file_describes_it(lab, to_run):
    digest = digest_in(lab, "Tuned")
    assert jobs_in_plan(build(lab, "Pay", "algo.total_samples=1500"))["train"] == 1
    assert "Nothing to be done" in build(lab, "Tuned") and digest_in(lab, "Tuned") == digest
    edit(Path("config/experiment/Pay.yaml"), "epochs: 1", "epochs: 2")
    assert "Tuned takes its model from Pay, whose settings changed" in to_run("Tuned")[1]


def test_a_long_chain_of_models_is_planned(lab, to_run):
    for number in range(1, 25):
        source = f"Link{number - 1}" if number > 1 else "Pay"
        Path(f"config/experiment/Link{number}.yaml").write_text(
            f"defaults: [Pay]\ninit_from: {source}"
        )
    assert to_run("Link24")[0].count("train") == 24


def test_a_circle_of_models_is_refused(lab, to_run):
    edit(Path("config/experiment/Tuned.yaml"), "init_from: Pay", "init_from: Tuned")
    with pytest.raises(InputError, match="from the next: Tuned, Tuned"):
        to_run("Tuned")


def test_sweeping_evaluation_seeds_trains_once(lab, to_run):
    kinds, _ = to_run("Pay", "seed=7 sweep.vary.evaluation.seed=[1,2,3]")
    assert kinds == ["evaluate", "evaluate", "evaluate", "train"]


def test_a_truncated_model_is_published_again_also_as_a_target(lab):
    whole = (model := Path("results/Pay/model_final.pth")).read_bytes()
    for target in ("results/Pay/done", model):
        os.truncate(model, 100)
        assert "train" not in jobs_in_plan(snakemake(lab, target))
        assert model.read_bytes() == whole
    assert "Nothing to be done" in snakemake(lab, model)


def test_a_clone_without_steps_is_verified_with_its_data_and_source(lab):
    for folder in [Path("results/store"), *Path("results").glob("*/steps")]:
        shutil.rmtree(folder)
    result = paddock("verify", "Tuned")
    assert result.returncode == 0 and "Tuned is verified" in result.stdout, result.stdout


def test_edits_to_paddock_count_and_a_sweep_is_of_one_code(lab, tmp_path, monkeypatch):
    """`Pay` has built the sweep's first run."""
    source = shutil.copytree(ROOT / "src/paddock", tmp_path / "src/paddock")
    monkeypatch.setenv("PYTHONPATH", str(source.parent), prepend=os.pathsep)
    sweep = "results/Seeds/done"
    Path("config/experiment/Seeds.yaml").write_text("defaults: [Pay]\nsweep: {seeds: [0, 1]}")
    edit(source / "algos/settings.py", "    epochs:", "    unused: int = 3\n    epochs:")
    edit(source / "report/page.py", "\nfrom ", "\nimport os\nfrom ")
    assert jobs_in_plan(snakemake(lab, sweep, "-n"))["train"] == 1
    assert jobs_in_plan(snakemake(lab, "results/Pay/done", "-n")) == {"publish": 1}

    edit(source / "algos/ppo.py", "return -torch.minimum", "return torch.minimum")
    output = snakemake(lab, sweep)
    assert "train runs again, as paddock/algos/ppo.py has changed" in output
    manifests = [read(Path(f"results/Seeds@seed-{seed}/manifest.json")) for seed in (0, 1)]
    codes = [step["code"] for each in manifests for step in each["steps"].values()]
    assert jobs_in_plan(output)["train"] == 2 and codes == [codes[0]] * 4
    assert digest_in(lab, "Seeds@seed-0") != digest_in(lab, "Pay")


def test_forcerun_trains_again_to_the_same_digest(lab):
    digest, before = digest_in(lab, "Pay"), stored(lab, "train")
    snakemake(lab, "results/Pay/done", "--forcerun", "train")
    [new] = set(stored(lab, "train")) - set(before)
    assert (new / "logs/learner.log").exists() and digest_in(lab, "Pay") == digest
    assert all((each / "model_final.pth").exists() for each in before)
