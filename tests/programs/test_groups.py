"""Experiments made of the user's own commands."""

import re
import shutil
import sys
import venv
from pathlib import Path

import pytest
from helpers import ROOT, build, events, placed, read, run
from hypothesis import given
from hypothesis import strategies as st

from paddock.config.compose import to_yaml
from paddock.config.settings import SiteSettings
from paddock.errors import InputError, PaddockError
from paddock.runtime.gpus import reserve_gpus
from paddock.runtime.progress import ProgressMeter
from paddock.runtime.reservations import Reservations
from paddock.studies.programs.checkpoints import NUMBER, Checkpoints
from paddock.studies.programs.job import collect, run_programs
from paddock.studies.programs.placeholders import Placeholders, Template, escape

KNOWN = {"a": "x y", "some": ["1", "2"], "none": [], "own": Template(["-{a}", "{some}"])}


@pytest.fixture
def experiment(step_of):
    def make(groups, overrides="", **more):
        settings = {"study": "programs", "groups": groups, "until": list(groups)[-1], **more}
        Path("config/experiment/Mine.yaml").write_text(to_yaml(settings))
        return step_of("Mine", overrides)

    return make


def shell(script, *words):
    return ["sh", "-c", script, "sh", *words]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["--{a}", "p{some}"], ["--x y", "p1", "p2"]),
        ([["-p", "{some}"], ["-q", "{none}"]], ["-p", "1", "-p", "2"]),
        (["{own}"], ["-x y", "1", "2"]),
        (["{{a}}", "${a}", '{"b": {"c": 1}}'], ["{a}", "${a}", '{"b": {"c": 1}}']),
    ],
)
def test_placeholders(command, words):
    assert Placeholders(KNOWN, set()).words(command) == words


@given(st.lists(st.sampled_from(["{", "}", "a", "{a}", "$", " "]), max_size=8).map("".join))
def test_any_text_can_be_escaped(text):
    assert Placeholders(KNOWN, set()).text(escape(text)) == text


def test_probes_environments_and_outputs(repository, experiment):
    venv.create(repository / "my env")
    (repository / "there").mkdir()
    (repository / "up").write_text("from an earlier run")
    report = (
        "import json, os, sys; json.dump(dict(in_venv=int('my env' in sys.prefix), word='no', "
        "files=len(open(sys.argv[2]).read().split()), n=int(os.environ['N'])), "
        "open(sys.argv[1], 'w'))"
    )
    step = experiment(
        {
            "first": {"command": shell("sleep 0.3; echo 0 >>seen"), "once": True},
            "talker": {
                "after": ["first"],
                "command": shell("echo 1 >>seen; echo ready; sleep 99"),
                "ready": {"log": "^ready$"},
            },
            "writer": {
                "command": shell("echo 2 >>seen; touch up; sleep 99"),
                "ready": {"file": "up"},
                "after": ["talker"],
            },
            "main": {
                "command": ["python", "-c", report, "{output}/scores.json", "../seen"],
                "after": ["writer"],
                "folder": "there",
                "venv": "my env",
                "variables": {"N": "{seed}{nodes}"},
            },
        },
        seed=4,
        metrics="{output}/scores.json",
        publish=["{output}/*.json"],
    )
    run_programs(step)
    _, outputs = placed("Mine").plan.own
    result = collect(outputs)
    assert (result.metrics, result.files) == ({"in_venv": 1, "files": 3, "n": 41}, ["scores.json"])
    assert (repository / "seen").read_text().split() == ["0", "1", "2"]


SCRIPT = """
import json, sys
output, rate, version, steps = sys.argv[1:]
assert (rate, version, steps) in [("1e-3", "3.10", "0.5"), ("1e-3", "3.10", "2")]
metrics = {"test": {"loss": [3, float(steps)], "ok": True}, "name": "x"}
json.dump(metrics, open(output + "/m.json", "w"))
curve = open(output + "/training.csv", "w")
curve.write("\\ufeffphase, epoch, loss\\r\\nwarm, 1, 3\\r\\nmain, 2, \\r\\n")
"""
SWEEP = """
study: programs
values: {steps: 1}
groups:
  main:
    command: [python, fit.py, "{output}", 1e-3, 3.10, "{steps}"]
until: main
metrics: "{output}/m.json"
publish: ["{output}/training.csv"]
sweep: {metric: test/loss/1, vary: {values.steps: [0.5, 2]}}
"""


def test_a_script_gets_numbers_as_typed_and_its_metrics_and_curves_reach_a_sweep(repository):
    Path("fit.py").write_text(SCRIPT)
    Path("config/experiment/Fit.yaml").write_text(SWEEP)
    build(repository, "Fit")
    found = read(repository / "results/Fit@values.steps-0.5@seed-0/metrics.json")
    assert found == {"test/loss/0": 3, "test/loss/1": 0.5}
    assert "curves.png" in read(repository / "results/Fit/manifest.json")["files"]


def test_a_silent_copy_is_restarted_with_its_team_alone(experiment):
    worker = 'if [ "$1$2" = 1False ]; then sleep 99; else touch "done$1"; fi'
    step = experiment(
        {
            "server": {"command": ["sleep", 99], "count": 2, "together": "pair {index}"},
            "worker": {
                "command": shell(worker, "{index}", "{crashed}"),
                "count": 2,
                "together": "pair {index}",
                "heartbeat": {"within_s": 1},
            },
        }
    )
    run_programs(step)
    causes = {
        each["process"]: each["cause"] for each in events(step.experiment_folder, "restarted")
    }
    assert causes == {
        "server-1": "began again, as worker-1 had no heartbeat for 1 s",
        "worker-1": "had no heartbeat for 1 s",
    }


def test_restarts_end_when_no_checkpoint_follows(experiment):
    script = 'n=$(ls | grep -c ^save); [ $n -lt 3 ] && echo x >save$n; echo "from $1"; exit 3'
    step = experiment(
        {"main": {"command": shell(script, "{checkpoint}"), "folder": "{output}"}},
        "site.restarts=1",
        checkpoints={"files": ["{output}/save{number}"]},
    )
    with pytest.raises(PaddockError, match=r"(?s)status 3. 1 restarts.*from \n.*from .*save2$"):
        run_programs(step)
    assert len(events(step.experiment_folder, "restarted")) == 3


def test_a_run_whose_checkpoints_are_all_broken_does_not_start_afresh(tmp_path):
    (tmp_path / "save7").write_bytes(b"PK\x03\x04 and no more")
    checkpoints = Checkpoints([f"{tmp_path}/save{NUMBER}"], tmp_path, reports=False)
    assert checkpoints.newest() is None  # It may have been the first.
    with pytest.raises(PaddockError, match="is whole"):
        Checkpoints([f"{tmp_path}/save{NUMBER}"], tmp_path, reports=False, is_adopted=True).newest()
    ProgressMeter(tmp_path, 0, None, "checkpoint").report(6)
    with pytest.raises(PaddockError, match="delete them to start afresh"):
        checkpoints.newest()


def test_the_users_folder_is_not_shared_between_settings_unasked(experiment, repository):
    groups = {"main": {"command": ["true", "{seed}"]}}
    run_programs(experiment(groups, output_folder="old"))
    with pytest.raises(InputError, match=r"other settings.*delete .*old/\.paddock-step"):
        run_programs(other := experiment(groups, "seed=1", output_folder="old"))
    (repository / "old/.paddock-step").unlink()
    run_programs(other)


def test_only_what_the_programs_are_told_names_the_step(experiment):
    groups = {"main": {"command": ["echo", "{x}"]}}
    first, watched, other = (
        experiment(groups, each, values={"x": 1}).folder
        for each in ("", "groups.main.memory_mb=9 groups.main.heartbeat.within_s=9", "values.x=2")
    )
    assert first == watched != other


def test_gpus_are_spread(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "a,b,c")
    site, reservations = SiteSettings(), Reservations()
    assert [reserve_gpus(site, reservations, count) for count in (2, 1, 3)] == [
        ["a", "b"],
        ["c"],
        [*"abc"],
    ]
    with pytest.raises(InputError, match="asks for 4 GPUs"):
        reserve_gpus(site, reservations, 4)
    reservations.release()


@pytest.mark.parametrize(
    ("group", "more", "told"),
    [
        ({"comand": 1}, {}, "Did you mean 'groups.main.command'"),
        ({"command": ["{prot.a}"], "ports": ["a"]}, {}, "main.command'.*Did you mean 'port.a'"),
        ({"command": [{"rank": None}]}, {}, "Put it in quotes"),
        ({"command": ["echo", True]}, {}, "read a word as True"),
        ({"command": "echo hi"}, {}, "must be a list"),
        ({"count": "{x}"}, {"values": {"x": "many"}}, "main.count.*gives 'many'"),
        ({"count": "5000"}, {}, "from 1 to 4096"),
        ({"command": ["{x}"]}, {"values": {"x": "{x}"}}, "names itself"),
        ({"command": ["{size}"]}, {"values": {"size": 1, "sise": 2}}, "values.sise.*mean 'size'"),
        ({"command": ["{rank}"]}, {"values": {"rank": 1}}, "paddock's own"),
        ({"after": ["main"]}, {}, "listed before it"),
        ({"ready": {"port": "rpc"}}, {}, "not among its ports"),
        ({"folder": "nowhere"}, {}, "no folder nowhere"),
        ({"venv": "."}, {}, "no virtual environment"),
        ({"command": ["no-such-program"]}, {}, "no program no-such-program"),
        ({"command": ["no-such-program"], "variables": {"A": 1}}, {}, "no program no-such"),
        ({"command": ["{route_file}"]}, {}, "routes.towns"),
    ],
)
def test_mistakes_are_named_before_anything_starts(experiment, repository, group, more, told):
    with pytest.raises(InputError, match=told):
        run_programs(experiment({"main": {"command": ["true"], **group}}, **more))
    assert not events(repository / "results/Mine")


@pytest.mark.soak
def test_the_manuals_example_with_generated_routes(repository):
    text = (ROOT / "docs/programs.md").read_text()
    for name, content in re.findall(r"```\w+\n# (\S+\.\w+)\n(.*?)```", text, re.DOTALL):
        (repository / name).write_text(content.replace("python3", sys.executable))
    routes = "routes.towns=[Hazel] routes.count=2 groups.server.variables.FILE='{route_file}'"
    build(repository, "Mine", routes)
    assert read(repository / "results/Mine/metrics.json") == {"answers": 2}
    assert len(list(repository.glob("results/routes/Hazel-*/route_Hazel_0?.xml.gz"))) == 2


@pytest.mark.soak
@pytest.mark.skipif(not shutil.which("conda"), reason="There is no conda")
def test_a_program_runs_in_its_conda_environment(repository, experiment):
    create = ["conda", "create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
    assert run([*create, "--prefix", repository / "env", "python=3.10"]).returncode == 0
    report = "import json, sys; json.dump(dict(minor=sys.version_info[1]), open(sys.argv[1], 'w'))"
    groups = {"main": {"command": ["python", "-c", report, "{output}/scores.json"]}}
    experiment(groups, conda="./env", metrics="{output}/scores.json")
    build(repository, "Mine")
    assert read(repository / "results/Mine/metrics.json") == {"minor": 10}
