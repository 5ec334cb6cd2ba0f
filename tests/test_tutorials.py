"""docs/tutorials.md and docs/paper.md, as they are written, under real Snakemake."""

import pytest
from helpers import (
    build,
    events,
    jobs_in_plan,
    make_repository,
    paddock,
    read,
    require_latex_to_compile,
    run,
    snakemake_command,
    write_files_of,
)

from paddock.training.history import read_history


@pytest.fixture
def repository(tmp_path):
    write_files_of("tutorials.md", make_repository(tmp_path))
    return tmp_path


def jobs_after_edit(repository, experiment, file, old, new):
    (repository / file).write_text((repository / file).read_text().replace(old, new))
    plan = run([*snakemake_command(experiment), "--dry-run"], repository).stdout
    return set(jobs_in_plan(plan)) - {"publish"}


def test_an_environment(repository):
    output, results = build(repository, "Puck"), repository / "results/Puck"
    metrics, last = read(results / "metrics.json"), read_history(results)[-1]
    assert metrics["test_return"] > metrics["random_return"] / 2
    returns = [each["return"] for each in read(results / "records.json")["episodes"]]
    assert len(set(returns)) == 100
    assert metrics["test_return"] == pytest.approx(sum(returns) / 100, abs=1e-3)
    assert last["episode/return"] == pytest.approx(last["reward/distance"] + last["reward/effort"])
    assert f"return is {metrics['test_return']:.5g}" in output and "simulators" in output
    assert (results / "learning_curve.png").exists()
    unfilmable = paddock("play", "Puck", folder=repository)
    assert unfilmable.returncode == 1 and "render_mode" in unfilmable.stdout
    assert jobs_after_edit(repository, "Puck", "puck.py", "0.05", "0.06") == {"train", "evaluate"}


@pytest.mark.soak
def test_a_reward_term_an_observation_and_an_encoder(repository):
    build(repository, "Mine")
    results = repository / "results/Mine"
    last = [row for row in read_history(results) if "episode/return" in row][-1]
    terms = {key: value for key, value in last.items() if key.startswith("reward/")}
    assert terms["reward/jerky_steering"] < 0 < terms["reward/progress"]
    assert sum(terms.values()) == pytest.approx(last["episode/return"], abs=1e-3)
    edit = "my_network.py", "128", "64"
    assert jobs_after_edit(repository, "Mine", *edit) == {"train", "evaluate"}


@pytest.mark.soak
def test_the_environment_with_sac_and_its_rebuild(repository):
    build(repository, "Puck", "algo=sac")
    metrics = read(repository / "results/Puck/metrics.json")
    assert metrics["test_return"] > metrics["random_return"] / 2
    assert not events(repository / "results/Puck", "restarted")
    assert "is verified" in paddock("verify", "Puck", folder=repository).stdout


@pytest.mark.soak
def test_from_an_idea_to_a_papers_table(tmp_path, monkeypatch):
    lab = tmp_path / "my-lab"
    assert paddock("init", lab, "--study", "gymnasium").returncode == 0
    write_files_of("paper.md", lab)
    assert paddock("debug", "Clipped", folder=lab).returncode == 0
    for name in ("Clipped", "Tuning", "Comparison"):
        build(lab, name)
    claims = read(lab / "results/Comparison/claims.json")
    assert [(each["seeds"], each["post_hoc"]) for each in claims] == [(5, False)] * 2
    assert claims[0]["low"] < claims[0]["ours"] < claims[0]["high"]
    assert paddock("bundle", "Comparison", folder=lab).returncode == 0
    monkeypatch.chdir(lab)
    require_latex_to_compile(sorted(lab.glob("results/Comparison/tables/*.tex")))
