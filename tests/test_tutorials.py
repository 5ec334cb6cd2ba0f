"""docs/tutorials.md, as it is written, under real Snakemake."""

import pytest
from helpers import (
    build,
    events,
    jobs_in_plan,
    make_repository,
    paddock,
    read,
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
