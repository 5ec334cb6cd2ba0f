"""Claims and their verdicts: on invented scores, and in the smoke suite of claims."""

import csv
import math
import re
from pathlib import Path

import pytest
from helpers import (
    build_suite,
    edit,
    make_repository,
    metrics_of,
    placed,
    read,
    require_latex_to_compile,
)
from invented_runs import finish, of_test, write_experiment
from scipy import stats

from paddock.config.compose import compose
from paddock.config.suites import read_suite
from paddock.config.sweeps import read_sweep
from paddock.errors import InputError
from paddock.planning.claims import register_tests
from paddock.planning.placing import place
from paddock.planning.targets import Choices, plan_experiment, plan_target
from paddock.report.studies import STUDIES
from paddock.report.tables import as_text
from paddock.store.publishing import withdraw
from paddock.store.revisions import Revisions

SCORES = {10: [100.0, 104, 111, 90, 95, 99], 30: [130.0, 131, 138, 120, 125, 129]}
SWEEP = """
defaults: [CartPole]
sweep:
  seeds: %s
  arms: {Plain: {}, Ours: {algo.epochs: 30}}
  differs: A toy.
  claims:
"""


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(make_repository(tmp_path))
    return tmp_path


def by_epochs(step, settings):
    score = SCORES[settings.algo.epochs][settings.seed]
    return of_test(step, [score] * 4) if step.kind == "evaluate" else {}


def write_claims(*claims, seeds=(0, 1, 2)):
    lines = (f"    c{at}: {{claim: Number {at}, {each}}}\n" for at, each in enumerate(claims))
    write_experiment("Paper", SWEEP % list(seeds) + "".join(lines))


def decided(*claims, invent=by_epochs, **keywords):
    write_claims(*claims, **keywords)
    finish("Paper", invent)
    return read(Path("results/Paper/claims.json"))


def interval_of(found):
    return found["low"], found["high"]


def test_the_intervals_are_students_welchs_and_the_paired_one():
    plain, ours = SCORES[10][:3], SCORES[30][:3]
    alone, between, within = decided(
        "arm: Ours, above: 0, published: 7",
        "arm: Ours, minus: {arm: Plain}, above: 0, published: [62, 45]",
        "arm: Ours, minus: {metric: test_length}, above: 0",
    )
    expected = [
        stats.ttest_1samp(ours, 0),
        stats.ttest_ind(ours, plain, equal_var=False),
        stats.ttest_rel(ours, [100 - each for each in ours]),
    ]
    for found, test in zip((alone, between, within), expected, strict=True):
        assert interval_of(found) == pytest.approx(tuple(test.confidence_interval()))
    assert [each["ours"] for each in (alone, between, within)] == pytest.approx([133, 28, 166])
    assert [each["published"] for each in (alone, between, within)] == [7, 17, None]
    assert between["our_parts"] == [133, 105] and between["seeds"] == 3


def test_a_verdict_needs_the_whole_interval():
    """The difference is 28, from 16.4 to 39.6."""
    verdicts = {
        "above: 16": "reproduced",
        "above: 17": "undecided",
        "above: 39": "undecided",
        "above: 40": "contradicted",
        "below: 40": "reproduced",
        "below: 39": "undecided",
        "below: 16": "contradicted",
        "above: 16, below: 40": "reproduced",
        "above: 20, below: 30": "undecided",
        "above: -5, below: 5": "contradicted",
    }
    found = decided(*(f"arm: Ours, minus: {{arm: Plain}}, {test}" for test in verdicts))
    assert [each["verdict"] for each in found] == list(verdicts.values())


@pytest.mark.parametrize(
    ("seeds", "verdict"), [(1, "undecided"), (5, "undecided"), (6, "reproduced")]
)
def test_equal_scores_decide_only_from_six_seeds(seeds, verdict):
    [found] = decided("arm: Ours, metric: test_episodes, above: 3", seeds=range(seeds))
    assert (found["ours"], found["verdict"]) == (4, verdict)
    assert interval_of(found) == ((4, 4) if seeds == 6 else (None, None))


def test_a_run_without_its_score_is_not_left_out():
    def one_diverges(step, settings):
        found = by_epochs(step, settings)
        if found and (settings.seed, settings.algo.epochs) != (1, 30):
            found["test_success"] = 1.0
        return found

    claims = (
        f"arm: {arm}, metric: test_success, minus: {{metric: test_return}}, below: 0"
        for arm in ("Ours", "Plain")
    )
    broken, whole = decided(*claims, invent=one_diverges)
    assert (broken["verdict"], broken["ours"], whole["verdict"]) == (
        "undecided",
        None,
        "reproduced",
    )
    assert broken["note"].startswith("1 of 3 runs")


def test_a_claim_names_its_task():
    text = (
        SWEEP % [0, 1, 2]
        + "    c: {claim: It does, arm: Ours, task: 200, minus: {task: 100}, above: 0}"
    )
    write_experiment("Paper", f"{text}\n  vary: {{env.max_episode_steps: [100, 200]}}")

    def by_horizon(step, settings):
        score = settings.env.max_episode_steps * settings.algo.epochs + settings.seed
        return of_test(step, [score]) if step.kind == "evaluate" else {}

    [finding] = finish("Paper", by_horizon).findings
    assert finding.evidence.ours.value == 3000


def test_the_table_holds_users_text_as_text():
    text = "=Ours & <b>50%</b> of λ_1 beats the rest, " + "in a sentence that goes on, " * 5
    write_claims("arm: Ours, above: 0", "above: 0, not_run: Too dear., differs: Very.")
    edit(Path("config/experiment/Paper.yaml"), "Number 0", f"'{text}'")
    table = finish("Paper", by_epochs).presentation.tables[0]
    assert max(map(len, as_text(table).splitlines())) < 120
    assert table.rows[1][1:] == ["Not run. Too dear.", None, "above 0", "undecided", "A toy. Very."]
    assert "&lt;b&gt;50%" in Path("results/Paper/index.html").read_text()
    with Path("results/Paper/tables/claims.csv").open() as file:
        row = next(csv.DictReader(file))
    assert (row["claim"], row["ours"]) == (f"'{text}", "133.0")
    require_latex_to_compile(["results/Paper/tables/claims.tex"])


@pytest.mark.parametrize(
    ("claim", "told"),
    [
        ("arm: Ours", "claims.c0': it has no test"),
        ("arm: Ours, above: 2, below: 1", "nothing is above 2 and below 1"),
        ("above: 0", "c0.arm' is missing, and there are 2 arms"),
        ("arm: Our, above: 0", "c0.arm': no arm is Our. Did you mean 'Ours'"),
        ("arm: Ours, minus: {arm: Plan}, above: 0", "c0.minus.arm': no arm is Plan"),
        ("arm: Ours, task: Acrobot, above: 0", "no task is Acrobot. There is one task"),
        ("arm: Ours, minus: {arm: Ours}, above: 0", "subtract a number from itself"),
        ("arm: Ours, minus: {metric: test_return}, above: 0", "subtract a number from itself"),
        ("arm: Ours, metric: test_retrun, above: 0", "c0': the runs have no metric"),
        ("arm: Ours, abov: 0", "Did you mean 'sweep.claims.c0.above'"),
        ("arm: Ours, above: 0, published: 62%", r"a number, or two as in \[62, 45\]"),
        ("arm: Ours, above: 0, published: [1, 2]", "Add `minus`"),
        ("arm: Ours, above: yes", "it takes numbers"),
    ],
)
def test_a_bad_claim_is_refused_before_any_run(claim, told):
    write_claims(claim)
    with pytest.raises(InputError, match=told):
        plan_experiment("Paper", "", STUDIES)


def test_a_metric_that_no_run_has_leaves_the_other_claims_decided():
    lacking, sound = decided("arm: Ours, metric: test_returns_2, above: 0", "arm: Ours, above: 0")
    assert (lacking["verdict"], sound["verdict"]) == ("undecided", "reproduced")
    assert "no finite 'test_returns_2'. Did you mean 'test_return'" in lacking["note"]


def test_no_run_is_trimmed_and_a_narrow_interval_keeps_its_digits():
    returns = {10: [500, 500, 500, 499, 9], 30: [475.04, 475.05, 475.06, 475.05, 475.05]}

    def invent(step, settings):
        found = of_test(step, [returns[settings.algo.epochs][settings.seed]])
        return found if step.kind == "evaluate" else {}

    claims = (f"arm: {arm}, above: 475" for arm in ("Plain", "Ours"))
    one_fails, narrow = decided(*claims, invent=invent, seeds=range(5))
    assert (one_fails["ours"], one_fails["verdict"]) == (401.6, "undecided")
    assert narrow["verdict"] == "reproduced"
    assert "475.050 (475.041 to 475.059)" in Path("results/Paper/index.html").read_text()


def test_a_test_is_post_hoc_if_its_models_are_already_trained():
    def is_post_hoc(overrides):
        plan = plan_experiment("Paper", overrides, STUDIES)
        target = place("Paper", plan, overrides, Revisions())
        register_tests(target, lambda folder: (folder / "result.json").exists())
        return finish("Paper", by_epochs, overrides).findings[0].is_post_hoc

    write_claims("arm: Ours, minus: {arm: Plain}, above: 0", seeds=[0, 1])
    assert not is_post_hoc("") and not is_post_hoc("sweep.claims.c0.claim=Reworded")
    assert is_post_hoc("evaluation.episodes=99") and is_post_hoc("sweep.seeds=[0,1,2]")
    assert not is_post_hoc("sweep.seeds=[3,4]")
    edit(
        Path("config/experiment/Paper.yaml"),
        "{}, Ours: {algo.epochs: 30}",
        "{algo.epochs: 30}, Ours: {}",
    )
    assert is_post_hoc("")


def test_a_baseline_that_the_runs_share_makes_no_test_post_hoc():
    plan = plan_experiment("PPO_claims", "sweep.seeds=[0]", STUDIES)
    target = place("PPO_claims", plan, "", Revisions())
    register_tests(target, lambda folder: folder.name.startswith("baselines-"))
    assert list(read(target.build.folder / "steps/tests.json")["came_first"].values()) == [True] * 3


def test_old_tables_go_as_soon_as_a_command_starts_on_other_settings():
    decided("arm: Ours, above: 0", seeds=[0])
    write_claims("arm: Ours, above: 1000", seeds=[0])
    withdraw(placed("Paper").build)
    patterns = "tables/*", "*.pdf", "claims.json"
    assert not [path for each in patterns for path in Path("results/Paper").glob(each)]


def claims_in(suite):
    sweeps = (compose(Path("config"), name).get("sweep") for name in read_suite(suite))
    return [claim for each in sweeps if each for claim in read_sweep(each).claims.values()]


def test_the_paper_suite_has_the_same_claims_and_runs_them_all():
    def tests(suite):
        return [each.model_dump(exclude={"differs", "not_run"}) for each in claims_in(suite)]

    assert tests("claims") == tests("paper") and len(tests("claims")) >= 10
    assert not any(each.not_run for each in claims_in("paper"))


def test_the_claims_name_metrics_that_their_studies_write(smoke):
    """The smoke suite has one method of imitation, one round, no ensemble and another task."""
    plan_target("paper", Choices(suite="claims"), STUDIES)
    written = {key.partition("/")[2] for key in metrics_of(smoke[0], "paper")}
    named = {each.metric for claim in claims_in("claims") for each in claim.quantities} - {None}
    instead = {"dagger": "darb", "round_3": "round_1", "_ensemble": "", "patrol": "escape"}
    for old, new in instead.items():
        named = {each.replace(old, new) for each in named}
    assert len(named) > 10 and named <= written


def test_the_smoke_suite_gives_verdicts_once_and_notices_a_moved_goalpost(repository):
    results, told = repository / "results/paper", build_suite(repository, "claims_smoke")
    gru, mlp, lander = found = read(results / "claims.json")
    returns = [
        metrics_of(repository, f"ES_claims_smoke@GRU@seed-{e}")["test_return"] for e in (0, 1)
    ]
    assert gru["ours"] == pytest.approx(math.fsum(returns) / 2) and gru["seeds"] == 2
    assert gru["low"] < gru["ours"] < gru["high"] < 475 and gru["published"] == 500
    assert [each["verdict"] for each in found] == ["contradicted", "reproduced", "undecided"]
    assert lander["ours"] is None and not any(each["post_hoc"] for each in found)
    assert "1 reproduced, 1 contradicted, 1 undecided" in told
    page = (results / "index.html").read_text()
    assert page.index(mlp["claim"]) < page.index("<nav") and "post hoc" not in page
    assert "Nothing to be done" in build_suite(repository, "claims_smoke")

    edit(repository / "config/claims/neuroevolution.yaml", "above: 475", "above: -475")
    assert not re.search("Rule: ev", build_suite(repository, "claims_smoke"))
    gru, mlp, _ = read(results / "claims.json")
    assert (gru["verdict"], gru["post_hoc"], mlp["post_hoc"]) == ("reproduced", True, False)
    assert "reproduced, post hoc" in (results / "index.html").read_text()
