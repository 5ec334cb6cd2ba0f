"""Step keys and smoke numbers, stored so that an unintended change is seen.

A changed key makes every user's work stale, and a changed number is a changed algorithm. If you
mean it, update `drift.json` and say so in CHANGELOG.md.
"""

import re
from pathlib import Path

import pytest
from helpers import ROOT, metrics_of, read

from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES

STORED = read(Path(__file__).with_name("drift.json"))


def steps_of(name):
    plan = plan_experiment(name, "", STUDIES)
    return [step for step in (*plan.shared, *plan.own) if step.has_job]


@pytest.mark.parametrize("name", STORED["steps"])
def test_step_keys(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert sorted(step.folder.name for step in steps_of(name)) == STORED["steps"][name]


@pytest.mark.parametrize("name", STORED["metrics"])
def test_smoke_numbers(smoke, name):
    """The tolerance is for another kind of CPU, which rounds differently."""
    found = metrics_of(smoke[0], name)
    for metric, (value, tolerance) in STORED["metrics"][name].items():
        assert found[metric] == pytest.approx(value, abs=tolerance), metric


def test_each_rule_declares_the_inputs_and_outputs_of_its_steps(monkeypatch):
    monkeypatch.chdir(ROOT)
    text = "".join(path.read_text() for path in ROOT.glob("workflow/rules/*.smk"))
    rules = dict(re.findall(r"(?m)^rule (\w+):\n((?: .*\n)+)", text))
    for step in (step for name in STORED["steps"] for step in steps_of(name)):
        rule = rules[step.kind]
        assert set(re.findall(r'/outputs/(.*)"', rule)) == {each.name for each in step.output_files}
        roles = re.findall(r'"(.*?)"', "".join(re.findall(r"earlier\((.*)\)", rule)))
        assert set(step.after) <= set(roles) or "earlier()" in rule, step.kind
        assert "awaited" in rule or not step.wait_for, step.kind
