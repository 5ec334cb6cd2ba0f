"""Snakemake's options, and rules of one's own, do what its manual says."""

import ast
import re
import shutil
from pathlib import Path

import pytest
from helpers import (
    ROOT,
    build,
    contents_of,
    digest_in,
    edit,
    include,
    jobs_in_plan,
    metrics_of,
    read,
    snakemake,
    stored,
)

DONE = "results/Sums/done"


def test_forcerun_runs_a_step_again_and_destroys_nothing(lab):
    [first] = stored(lab, "add")
    before = contents_of(first)
    assert jobs_in_plan(snakemake(lab, DONE, "--forcerun", "scale")) == {"scale": 1, "publish": 1}
    jobs = jobs_in_plan(snakemake(lab, DONE, "--forceall"))
    assert jobs == {"add": 1, "scale": 1, "publish": 1}
    assert contents_of(first) == before and (first.with_suffix(".2") / "attempts.txt").exists()
    assert first.with_suffix(".2").name in read(Path("results/Sums/manifest.json"))["steps"]
    assert "Nothing to be done" in build(lab, "Sums")


def test_touch_accepts_stale_results_and_makes_up_none(lab):
    edit(Path("tens.py"), "10", "20")
    snakemake(lab, DONE, "--touch")
    assert "Nothing to be done" in build(lab, "Sums") and metrics_of(lab, "Sums")["sum"] == 1111
    assert list(read(Path("results/Sums/manifest.json"))["kept"].values()) == [["tens.py"]]
    snakemake(lab, DONE, "--touch", "--config", "hydra=seed=1")
    assert jobs_in_plan(build(lab, "Sums", "seed=1")) == {"add": 1, "scale": 1, "publish": 1}
    assert metrics_of(lab, "Sums")["sum"] == 1122


def test_looking_shows_the_truth_and_changes_nothing(lab):
    before = contents_of(Path("results"))
    rows = [line.split("\t") for line in snakemake(lab, DONE, "--summary").splitlines()]
    assert {row[-1] for row in rows if row[0].startswith("results/")} == {"no update"}
    edit(Path("tens.py"), "10", "20")
    rows = [line.split("\t") for line in snakemake(lab, DONE, "--summary").splitlines()]
    assert {row[-1] for row in rows if row[0].startswith("results/")} == {"update pending"}
    graph = snakemake(lab, DONE, "--dag", "dot")
    assert sorted(re.findall(r'label = "(\w+)', graph)) == ["add", "publish", "scale"]
    assert jobs_in_plan(snakemake(lab, DONE, "-n")) == {"add": 1, "scale": 1, "publish": 1}
    assert contents_of(Path("results")) == before


def test_deleting_all_output_deletes_no_work(lab):
    digest = digest_in(lab, "Sums")
    snakemake(lab, DONE, "--delete-all-output")
    assert not [*lab.glob("results/store/*/outputs/*"), *lab.glob("results/Sums/*.json")]
    assert not Path(DONE).exists()
    assert jobs_in_plan(build(lab, "Sums")) == {"publish": 1} and digest_in(lab, "Sums") == digest


def test_the_rules_pass_snakemakes_lint():
    assert "in a good condition" in snakemake(ROOT, "--lint")


def test_rule_files_import_one_module_and_each_script_has_a_rule():
    rules = "".join(path.read_text() for path in ROOT.glob("workflow/rules/*.smk"))
    assert re.findall(r"(?m)^\s*(?:from|import) (\S+)", rules) == ["paddock.workflow"]
    scripts = list(ROOT.glob("workflow/scripts/*.py"))
    assert set(re.findall(r'PADDOCK\.run\("(\w+\.py)"', rules)) == {each.name for each in scripts}
    assert all(ast.parse(each.read_text()).body[-1].name == "main" for each in scripts)


def test_a_failure_withdraws_the_results_of_earlier_settings(lab):
    snakemake(lab, DONE, "--config", "hydra=divisor=0", succeeds=False)
    assert not any(Path("results/Sums", e).exists() for e in ("done", "metrics.json", "index.html"))
    assert jobs_in_plan(build(lab, "Sums")) == {"publish": 1}


@pytest.mark.parametrize("name", ["sum.txt", "metrics.json", "manifest.json", "done"])
def test_a_damaged_result_is_published_again(lab, name):
    whole = (path := Path("results/Sums", name)).read_bytes()
    path.write_bytes(whole[:3])
    assert jobs_in_plan(snakemake(lab, "results/Sums/index.html")) == {"publish": 1}
    assert path.read_bytes() == whole


def test_a_rule_of_ones_own_is_kept_current_as_anywhere_in_snakemake(lab):
    rule, table = Path("workflow/rules/summary.smk"), Path("results/summary/returns.csv")
    shutil.copy(ROOT / "examples/own_rule/summary.smk", rule)
    shutil.copy(ROOT / "examples/own_rule/summary.py", "workflow/scripts")
    include(lab, "summary")
    edit(rule, '"CartPole", "ES_000"', '"Sums", "Twice"')
    edit(rule, "test_return", "sum")
    Path("config/experiment/Twice.yaml").write_text("defaults: [Sums]\nfactor: 2")

    def rows_after(jobs):
        assert jobs_in_plan(snakemake(lab, table)) == jobs
        return table.read_text().split()[1:]

    assert rows_after({"scale": 1, "publish": 1, "summary": 1}) == ["Sums,1111.0", "Twice,1111.0"]
    edit(rule, '"sum"', '"scaled"')
    assert rows_after({"summary": 1}) == ["Sums,1111.0", "Twice,2222.0"]
    edit(Path("ones.py"), "1", "2")
    jobs = {"add": 1, "scale": 2, "publish": 2, "summary": 1}
    assert rows_after(jobs) == ["Sums,1112.0", "Twice,2224.0"]
    assert rows_after({})


def test_a_rule_of_ones_own_makes_an_input_and_reruns_when_its_command_changes(lab):
    rule = Path("workflow/rules/bonus.smk")
    Path("config/mine.yaml").write_text("bonus: 3")
    rule.write_text(
        'configfile: "config/mine.yaml"\n'
        'rule bonus:\n    output: "bonus.txt"\n    shell: "echo {config[bonus]}000 > {output}"\n'
    )
    include(lab, "bonus")
    edit(Path("config/experiment/Sums.yaml"), "study:", "inputs: [bonus.txt]\nstudy:")
    Path("bonus.txt").unlink()
    build(lab, "Sums")
    assert metrics_of(lab, "Sums")["sum"] == 3111
    edit(rule, "{config[bonus]}", "4")
    assert "add runs again, as bonus.txt has changed" in build(lab, "Sums")
    assert metrics_of(lab, "Sums")["sum"] == 4111 and len(stored(lab, "add")) == 3
    assert "Nothing to be done" in build(lab, "Sums")
    edit(Path("ones.py"), "1", "2")
    assert jobs_in_plan(snakemake(lab, DONE, "-n")) == {"add": 1, "scale": 1, "publish": 1}
