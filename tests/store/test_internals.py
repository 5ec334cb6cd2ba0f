"""Each use of Snakemake's internals, on a Snakefile of a few lines. Run it for a new Snakemake."""

import ast
import re
from pathlib import Path

import pytest
from helpers import edit, jobs_in_plan, snakemake

from paddock.workflow.internals import Snakemake

SNAKEFILE = """
import sys
from pathlib import Path
from paddock.workflow.internals import Snakemake

S = Snakemake(workflow)

def probe(wildcards):
    print("PROBE", repr((EXPRESSION)))
    return []

rule a:
    input: probe
    output: "a.txt"
    shell: "echo a > {output}"
"""


@pytest.fixture
def probe(tmp_path):
    """The value of an expression inside an input function, and all that Snakemake has printed."""

    def evaluate(expression, *arguments, more="", succeeds=True):
        (tmp_path / "Snakefile").write_text(SNAKEFILE.replace("EXPRESSION", expression) + more)
        output = snakemake(tmp_path, *arguments, succeeds=succeeds)
        return ast.literal_eval(re.search("PROBE (.*)", output)[1]), output

    return evaluate


def test_every_use_has_a_test():
    used = set(re.findall(r"S\.([a-z_]+)", Path(__file__).read_text()))
    assert used == {name for name in vars(Snakemake) if not name.startswith("_")}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [([], (True, False)), (["-n"], (False, False)), (["--summary"], (False, False))],
)
def test_whether_it_executes(probe, arguments, expected):
    found, _ = probe("S.executes, S.touches, S.is_main, S.submits_to_slurm", *arguments)
    assert found == (*expected, True, False)


def test_touching(probe):
    assert probe("S.touches and S.executes", "--touch")[0] is True


def test_where_jobs_go(probe):
    """It exits before anything can be asked of SLURM."""
    expression = "print('PROBE', (S.submits_to_slurm, *map(S.is_local, 'ab'))) or sys.exit(1)"
    more = "localrules: b\nrule b:\n    output: 'b.txt'\n    shell: 'touch {output}'"
    found, _ = probe(expression, "--executor=slurm", "--jobs=1", more=more, succeeds=False)
    assert found == (True, False, True)


def test_the_snakemake_inside_a_job_is_not_the_main_one(probe):
    assert probe("S.is_main", "--mode=subprocess")[0] is False


@pytest.mark.parametrize("executor", ["slurm", "slurm-jobstep"])
def test_the_snakemake_in_a_batch_script(probe, executor):
    expression = "print('PROBE', S.is_in_batch_script) or sys.exit(1)"
    found, _ = probe(expression, f"--executor={executor}", "--jobs=1", succeeds=False)
    assert found is (executor == "slurm-jobstep")


def test_options(probe):
    expression = "S.cores, list(S.typed_config), S.uses_conda, S.hide_config_from_jobs()"
    expression += ", list(S.typed_config)"
    found, _ = probe(expression, "--cores=1", "--config", "hydra=a='b'")
    assert found[:3] == (1, ["hydra=a='b'"], False) and found[-1] == []
    assert probe("S.uses_conda", "--summary", "--sdm", "conda")[0] is True


def test_config_that_no_file_declares(probe, tmp_path):
    (tmp_path / "mine.yaml").write_text("mine: 1\nunused: 1")
    (tmp_path / "given.yaml").write_text("given: 1")
    arguments = "-n", "--configfile", "given.yaml", "--config", "mine=2", "typed=2"
    found, _ = probe("S.undeclared_config", *arguments, more="configfile: 'mine.yaml'")
    assert found == {"given", "typed"}


def test_rules(probe):
    expression = "S.has_rule('a'), S.has_rule('b'), *map(S.has_rule_for, ['a.txt', 'b.txt'])"
    found, _ = probe(f"{expression}, S.commands()", "-n")
    assert found == (True, False, True, False, {"a": "echo a > {output}"})


def test_describing_a_rule(probe, tmp_path):
    more = "S.describe_rule('a', 'Write a letter.', is_local=True)"
    expression = "print('PROBE', S.is_local('a')) or sys.exit(1)"
    assert probe(expression, "--executor=slurm", "--jobs=1", more=more, succeeds=False)[0] is True
    assert "Write a letter." in snakemake(tmp_path, "--list-rules")


def test_preferring_a_rule(probe):
    more = "rule b:\n    output: 'a.txt'\n    shell: 'touch {output}'\nS.prefer_rule('b')"
    assert jobs_in_plan(probe("0", "-n", "a.txt", more=more)[1]) == {"b": 1}


def test_going_on_after_a_failure(probe, tmp_path):
    more = "rule fail:\n    priority: 1\n    output: 'b.txt'\n    shell: 'false'"
    probe("S.keep_going()", "--cores=1", "a.txt", "b.txt", more=more, succeeds=False)
    assert (tmp_path / "a.txt").exists()


def test_forcing(probe):
    assert probe("S.forced()", "--forcerun", "a", "a.txt")[0] == ({"a"}, {"a.txt"})
    assert jobs_in_plan(probe("S.force([Path('a.txt')])", "-n")[1]) == {"a": 1}


def test_overlooking_changed_rules_and_unfinished_jobs(probe, tmp_path):
    probe("0", more="rule b:\n    output: 'b.txt'\n    shell: 'touch {output}; kill -9 $PPID'")
    snakemake(tmp_path, "b.txt", succeeds=False)
    edit(tmp_path / "Snakefile", "echo a", "echo other")
    again = "a.txt", "b.txt", "-n", "--rerun-incomplete"
    assert jobs_in_plan(snakemake(tmp_path, *again)) == {"a": 1, "b": 1}
    edit(tmp_path / "Snakefile", "(0)", "(S.leave_to_the_store(lambda path: True))")
    assert jobs_in_plan(snakemake(tmp_path, *again)) == {}


def test_hiding_messages(probe):
    output = probe("S.hide(lambda each: 'Finished' in each.getMessage())")[1]
    assert "Finished" not in output and "Complete log" in output


@pytest.mark.parametrize(
    ("given", "is_kept"), [([], False), (["--max-jobs-per-timespan=5/1s"], True)]
)
def test_only_the_default_rate_limit_is_dropped(probe, given, is_kept):
    more = "onstart:\n    print('LIMITED', workflow.scheduler.job_rate_limiter is not None)"
    assert f"LIMITED {is_kept}" in probe("S.drop_default_rate_limit()", *given, more=more)[1]
