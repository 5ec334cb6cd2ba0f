"""An edit to code or data reruns what has used it, and nothing else."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    build,
    contents_of,
    digest_in,
    edit,
    jobs_in_plan,
    metrics_of,
    paddock,
    read,
    run,
    snakemake,
    started,
    stored,
)
from small_datasets import write_original

from paddock.files import write_json
from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES
from paddock.store.hashing import does_the_same, hash_content

DONE = "results/Sums/done"
EDITS = {
    "ones.py": ("1", "2"),
    "tens.py": ("10", "20"),
    "lib/hundreds.py": ("100", "200"),
    "bonus.txt": ("1000", "2000"),
}


@pytest.mark.parametrize("name", EDITS)
def test_each_edit_alone_is_noticed_and_named(lab, to_run, name):
    status = Path(name).stat()
    edit(Path(name), *EDITS[name])
    os.utime(name, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert to_run("Sums") == (["add", "scale"], f"Sums: add runs again, as {name} has changed.")


def test_a_stale_step_runs_in_a_new_folder_and_undoing_the_edit_finds_the_old(lab):
    assert metrics_of(lab, "Sums")["sum"] == 1111
    [first], digest = stored(lab, "add"), digest_in(lab, "Sums")
    before = contents_of(first)
    for name, (old, new) in EDITS.items():
        edit(Path(name), old, new)
    assert "Changed since its steps ran: bonus.txt" in paddock("status").stdout
    build(lab, "Sums")
    assert metrics_of(lab, "Sums") == {"sum": 2222, "scaled": 2222}
    assert stored(lab, "add") == [first, first.with_suffix(".2")] and contents_of(first) == before

    for name, (old, new) in EDITS.items():
        edit(Path(name), new, old)
    assert jobs_in_plan(build(lab, "Sums")) == {"publish": 1}
    assert digest_in(lab, "Sums") == digest


def test_a_module_outside_the_repository_counts_while_it_is_there(
    lab, to_run, tmp_path, monkeypatch
):
    (elsewhere := tmp_path / "shared code").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(elsewhere))
    tens = Path("tens.py").rename(elsewhere / "tens.py")
    build(lab, "Sums")
    assert to_run("Sums") == ([], "")
    edit(tens, "10", "20")
    kinds, told = to_run("Sums")
    assert kinds == ["add", "scale"] and f"{tens} has changed" in told
    tens.unlink()  # As if it had been in a container's image.
    assert to_run("Sums") == ([], "")


@pytest.mark.parametrize(
    ("code", "edited"),
    [
        ("import glob\nVALUE = len(glob.glob('data/*/x'))", "data/b/x"),
        ("import pathlib\nVALUE = len(list(pathlib.Path().glob('*.csv')))", "new.csv"),
        ("try:\n  from local import VALUE\nexcept ImportError:\n  VALUE = 1", "local.py"),
        (
            "import pathlib\nVALUE = len(pathlib.Path('data/far/x').resolve().read_text())",
            "../far/x",
        ),
    ],
    ids=["glob", "glob at the root", "optional import", "resolved link"],
)
def test_files_count_however_they_are_found(lab, to_run, code, edited):
    for folder in ("data/b", "../far"):
        Path(folder).mkdir(parents=True)
    Path("data/far").symlink_to("../../far")
    Path("../far/x").touch()
    Path("tens.py").write_text(code)
    build(lab, "Sums")
    assert to_run("Sums")[0] == []
    Path(edited).write_text("VALUE = 2")
    assert to_run("Sums")[0] == ["add", "scale"]


def test_undoing_an_edit_finds_the_finished_step_though_its_rerun_has_begun(lab, to_run):
    edit(Path("bonus.txt"), "1000", "2000")
    Path("hold").touch()
    with started(lab, "Sums") as command:
        command.until(lambda: len(list(lab.glob("results/store/add-*/attempts.txt"))) == 2)
    edit(Path("bonus.txt"), "2000", "1000")
    assert to_run("Sums")[0] == []


def test_comments_docstrings_and_files_that_nothing_reads_rerun_nothing(lab, to_run):
    edit(Path("terms.py"), "def total(path):", 'def total(\n    path,\n):\n    """Sum."""  # Four.')
    Path("tens.py").write_bytes(b"\xef\xbb\xbf# Saved on Windows.\r\nVALUE = 10\r\n")
    Path("unused.py").write_text("VALUE = 5")
    Path("bonus.txt").touch()
    assert to_run("Sums") == ([], "")


@pytest.mark.parametrize(
    ("new", "is_same"),
    [
        ("class A(Settings):\n  x: int = 1\n  y: int = 2", True),
        ("from typing import Literal\nclass A(Settings):\n  x: int = 1\n  y: Literal[1] = 1", True),
        ("class A(Settings):\n  x: int = 2", False),
        ("class A(Settings):\n  pass", False),
        ("class A(Settings):\n  x: int = 1\nA.x = 2", False),
        ("class A(Settings:", False),
    ],
)
def test_a_new_option_is_no_change_of_code_but_a_new_default_is(new, is_same):
    old = "class A(Settings):\n  x: int = 1"
    assert does_the_same(*(f"import paddock\n{e}".encode() for e in (old, new))) == is_same


def test_a_default_that_a_dataclass_overrides_is_a_change():
    old = b"import paddock\n@dataclass\nclass Hard(EasySettings):\n  x: int = 1"
    assert not does_the_same(old, old + b"\n  gravity: float = 20")


def test_the_default_of_an_option_that_came_with_a_kept_edit_counts(lab, to_run):
    edit(Path("sums.py"), "    divisor: int = 1", "    divisor: int = 1\n    offset: int = 0")
    edit(Path("tens.py"), "10", "20")
    paddock("keep", "Sums")
    assert to_run("Sums")[0] == []
    edit(Path("sums.py"), "offset: int = 0", "offset: int = 5")
    assert to_run("Sums")[0] == ["add", "scale"]


def test_a_rule_that_names_another_function_runs_again(lab):
    edit(Path("workflow/rules/sums.smk"), "sums:scale", "negated:scale")
    Path("negated.py").write_text(
        "import paddock\ndef scale(step): return paddock.Result('1', {'scaled': -1})"
    )
    assert "scale runs again, as the work of rule scale has changed" in build(lab, "Sums")
    assert metrics_of(lab, "Sums")["scaled"] == -1


@pytest.mark.parametrize("overrides", ["", "inputs=[data]"])
def test_a_folder_counts_but_for_what_the_step_writes_there(lab, to_run, overrides):
    Path("data").mkdir()
    Path("data/a.csv").write_text("1")
    Path("tens.py").write_text(
        "import os\nVALUE = len(os.listdir('data'))\nopen(f'data/{os.getpid()}.log', 'w').close()"
    )
    build(lab, "Sums", overrides)
    Path("data/1.log").touch()  # As another run would leave it.
    assert "add" not in to_run("Sums", overrides)[0]
    Path("data/a.csv").write_text("2")
    assert ("add" in to_run("Sums", overrides)[0]) == bool(overrides)
    Path("data/b.csv").touch()
    assert "data/" in to_run("Sums", overrides)[1]


def test_a_listed_input_counts_though_python_never_opens_it(lab, to_run):
    Path("meshes").mkdir()
    Path("meshes/arm.stl").write_text("thin")
    build(lab, "Sums", "inputs=[meshes]")
    assert to_run("Sums", "inputs=[meshes]") == ([], "")
    Path("meshes/arm.stl").write_text("wide")
    kinds, told = to_run("Sums", "inputs=[meshes]")
    assert kinds == ["add", "scale"] and "meshes has changed" in told
    told = snakemake(lab, DONE, "--config", "hydra=inputs=[mesh]", succeeds=False)
    assert "Setting 'inputs': there is no mesh" in told


def test_large_data_is_read_once_and_again_when_it_changes(lab, monkeypatch):
    monkeypatch.setattr("paddock.store.hashing._SETTLED_NS", -1)
    (data := Path("large.bin")).write_bytes(bytes(2**19))
    first = hash_content(data)
    with monkeypatch.context() as patch:
        patch.delattr("paddock.store.hashing.hash_file")
        assert hash_content(data) == first
    data.write_bytes(bytes(2**19 - 1) + b"\1")
    os.utime(data, ns=(0, 0))
    assert hash_content(data) != first


def test_a_dataset_that_is_relabelled_in_place_is_learnt_again(lab):
    def steps():
        plan = plan_experiment("DARB_smoke", "training.data=theirs", STUDIES)
        return {step.folder: step.kind for step in plan.own}

    label = next(write_original(Path("theirs"), [3]).glob("*/measurements_00001.json"))
    before, size = steps(), label.stat().st_size
    label.write_text(label.read_text().replace('"throttle": 0.5', '"throttle": 0.7'))
    assert label.stat().st_size == size
    new = [kind for folder, kind in steps().items() if folder not in before]
    assert "samples" in new and new.count("imitate") == 2


def write_count(*command, **more):
    experiment = {
        "defaults": [{"site": "local"}, "_self_"],
        "study": "programs",
        "groups": {"count": {"command": [*command, "{output}/metrics.json"]}},
        "until": "count",
        "metrics": "{output}/metrics.json",
    }
    Path("config/experiment/Count.yaml").write_text(json.dumps(experiment | more))


def test_a_declared_file_that_changes_after_planning_is_not_stored_under_the_old_key(lab, to_run):
    Path("count.sh").write_text('cat n.json > "$1"; echo \'{"n": 9}\' > n.json')
    Path("n.json").write_text('{"n": 5}')
    write_count("sh", "count.sh", inputs=["n.json"])
    told = snakemake(lab, "results/Count/done", succeeds=False)
    assert "n.json changed while Count was running" in told

    [step] = stored(lab, "programs")
    (step / "result.json").unlink()  # As a job that has waited in a queue finds it.
    job = [sys.executable, "-m", "paddock.runtime.job", "workflow/scripts/programs.py"]
    assert "n.json changed after programs was planned" in run([*job, "--log", step / "x"]).stdout
    Path("n.json").write_text('{"n": 5}')
    assert "programs runs again, as n.json has changed" in to_run("Count")[1]


def test_what_rests_on_a_step_without_a_digest_follows_its_rerun(lab):
    Path("count.sh").write_text('cat n.json > "$1"')
    write_count("sh", "count.sh")
    for number in (1, 2):
        Path("n.json").write_text(json.dumps({"n": number}))
        build(lab, "Count")
        assert metrics_of(lab, "Count") == {"n": number}
        shutil.rmtree(*stored(lab, "programs"))


def test_the_word_for_no_checkpoint_tells_programs_apart(lab):
    write_count("true", "{checkpoint}", checkpoints={"files": ["{output}/{number}.pth"]})
    plans = (plan_experiment("Count", f"checkpoints.none={each}", STUDIES) for each in "ab")
    assert len({plan.own[0].folder for plan in plans}) == 2


@pytest.mark.parametrize(
    ("command", "script", "text"),
    [
        (sys.executable, "count.py", "import sys\nopen(sys.argv[1], 'w').write('{\"n\": 1}')"),
        ("sh", "count.sh", 'echo \'{"n": 1}\' > "$1"'),
        ("sh launch.sh", "count.py", "import sys\nopen(sys.argv[1], 'w').write('{\"n\": 1}')"),
    ],
    ids=["python", "shell", "launcher"],
)
def test_the_script_of_a_command_counts_unlisted(lab, to_run, command, script, text):
    Path(script).write_text(text)
    Path("launch.sh").write_text('PYTHONPATH=. python3 count.py "$1"')
    write_count(*(command.split() if "launch" in command else [command, script]))
    build(lab, "Count")
    assert metrics_of(lab, "Count") == {"n": 1} and to_run("Count")[0] == []
    edit(Path(script), ": 1", ": 2")
    kinds, told = to_run("Count")
    assert kinds == ["outputs", "programs"] and f"{script} has changed" in told


def test_a_started_step_keeps_its_code_and_a_table_is_never_of_two_versions(lab):
    """The first run is at work when the code is edited, and the second starts afterwards."""
    Path("config/experiment/Seeds.yaml").write_text("defaults: [Sums]\nsweep: {seeds: [1, 2]}")
    Path("hold").touch()
    with started(lab, "Seeds", cores=1) as command:
        command.until(lambda: len(list(lab.glob("results/store/add-*/attempts.txt"))) == 2)
        edit(Path("sums.py"), "* step.settings", "* 100 * step.settings")
        Path("hold").unlink()
        assert command.wait(120) == 0, Path("output.txt").read_text()
    assert metrics_of(lab, "Seeds")["scaled_iqm"] == 1112.5
    build(lab, "Seeds")
    assert metrics_of(lab, "Seeds")["scaled_iqm"] == 111_250


def test_data_that_changes_during_a_command_is_not_published_as_one_result(lab):
    Path("config/experiment/Seeds.yaml").write_text("defaults: [Sums]\nsweep: {seeds: [0, 1]}")
    Path("hold").touch()
    with started(lab, "Seeds") as command:
        command.until(lambda: len(list(lab.glob("results/store/add-*/attempts.txt"))) == 2)
        edit(Path("bonus.txt"), "1000", "2000")
        Path("hold").unlink()
        assert command.wait(120) == 1
    assert "bonus.txt changed while Seeds was running" in Path("output.txt").read_text()
    assert not Path("results/Seeds/metrics.json").exists()


def test_dear_work_is_not_redone_unasked_and_keeping_it_is_on_record(lab, to_run):
    [step] = stored(lab, "add")
    write_json(step / "cost.json", {"format": 1, "shifts": [[0, 3600, 2]]})
    edit(Path("tens.py"), "10", "20")
    before = contents_of(Path("results/store"))
    told = snakemake(lab, DONE, succeeds=False)
    assert "2.0 core-hours are stale, as tens.py has changed" in told
    assert f"--forcerun {DONE}" in told and "paddock keep Sums" in told
    assert contents_of(Path("results/store")).keys() == before.keys()
    assert "are stale" in snakemake(lab, DONE, "--forcerun", "train", succeeds=False)
    forced = shutil.copytree(lab, lab.with_name("forced"), symlinks=True)
    snakemake(forced, DONE, "--forcerun", DONE)
    assert metrics_of(forced, "Sums")["sum"] == 1121

    Path("config/experiment/New.yaml").write_text("defaults: [Sums]")
    assert "kept 1 step, from before tens.py changed" in paddock("keep", "New").stdout
    assert "nothing is stale" in paddock("keep", "Sums").stdout
    assert "Nothing to be done" in build(lab, "Sums") and metrics_of(lab, "Sums")["sum"] == 1111
    assert read(Path("results/Sums/manifest.json"))["kept"] == {step.name: ["tens.py"]}
    assert "Changed since: tens.py" in Path("results/Sums/index.html").read_text()
    edit(Path("tens.py"), "20", "30")
    assert to_run("Sums")[0] == ["add", "scale"]


def test_keeping_goes_back_when_the_rerun_has_only_begun(lab):
    edit(Path("sums.py"), "    import terms\n", "    raise paddock.PaddockError('Stopped')\n")
    snakemake(lab, DONE, succeeds=False)
    assert "kept 2 steps" in paddock("keep", "Sums").stdout
    assert metrics_of(lab, "Sums")["sum"] == 1111 and "Nothing to be done" in build(lab, "Sums")


@pytest.mark.skipif(not shutil.which("git"), reason="There is no git")
def test_the_page_names_paddock_and_the_commit_apart_and_marks_edits(lab):
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org"]
    Path(".gitignore").write_text("__pycache__/")
    for words in ("init", "add .", "commit --message=First"):
        subprocess.run([*git, *words.split()], check=True, capture_output=True)
    commit, page = run([*git, "rev-parse", "HEAD"]).stdout[:12], Path("results/Sums/index.html")
    build(lab, "Sums", "factor=2")
    assert f"Commit <code>{commit}</code>" in page.read_text() and "paddock 0." in page.read_text()
    assert "uncommitted" not in page.read_text()
    edit(Path("config/experiment/Sums.yaml"), "study:", "factor: 3\nstudy:")
    build(lab, "Sums")
    assert "with uncommitted edits" in page.read_text()
