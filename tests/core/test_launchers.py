"""What container engines are told. tests/cluster/ runs the real ones."""

import csv
import json
import sys
from pathlib import Path

import pytest
from helpers import events, supervisor_in

from paddock.config.settings import ContainerSettings
from paddock.errors import PaddockError
from paddock.runtime.in_docker import options_for
from paddock.runtime.launchers import Recipe, command_for
from paddock.runtime.spec import ProcessSpec


def command_in(container, folder, **fields):
    spec = ProcessSpec("sim", [sys.executable, "$x"], {"A": "1,$B"}, container=container, **fields)
    return command_for(spec, {}, folder / "log", [folder], folder)


@pytest.mark.parametrize("program", ["apptainer", "singularity"])
def test_apptainers_command_line(tmp_path, monkeypatch, program):
    (folder := tmp_path / "a, b: c").mkdir()
    for name in (program, "image.sif"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    image = str(tmp_path / "image.sif")
    container = ContainerSettings(engine="apptainer", image=image, mounts=["/usr:/host:ro"])
    argv, variables = command_in(container, folder, gpus=["3"])
    assert argv[:2] == [str(tmp_path / program), "exec"] and argv[-3:] == [image, "python3", "$x"]
    assert {"--cleanenv", "--no-eval", "--nv"} <= set(argv)
    mounts = list(csv.reader(argv[at + 1] for at, word in enumerate(argv) if word == "--mount"))
    assert ["type=bind", f"source={folder}", f"destination={folder}"] in mounts
    assert ["type=bind", "source=/usr", "destination=/host", "ro"] in mounts
    prefix = f"{program.upper()}ENV_"
    assert (variables[f"{prefix}A"], variables[f"{prefix}CUDA_VISIBLE_DEVICES"]) == ("1,$B", "3")
    assert "--nv" not in command_in(container, folder).argv
    # CARLA's client downloads into its home, and the user's own would hide the image's packages.
    home = Path(argv[argv.index("--home") + 1])
    assert "--no-home" not in argv and home.parent == folder and not any(home.iterdir())


@pytest.mark.parametrize(("refuses_root", "user"), [(False, "0:0"), (True, "65534:0")])
def test_a_rootless_engine_runs_no_server_as_root(tmp_path, monkeypatch, refuses_root, user):
    argv, variables = command_in(ContainerSettings(image="x"), tmp_path, refuses_root=refuses_root)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert options_for(Recipe(*json.loads(argv[-1])), is_rootless=True)["user"] == user


@pytest.mark.parametrize(
    ("gpus", "count", "ids"), [(["0", "11"], 0, ["0", "11"]), ("all", -1, [])], ids=["some", "all"]
)
def test_docker_gets_the_gpus_and_no_secret_in_a_command_line(
    tmp_path, monkeypatch, gpus, count, ids
):
    monkeypatch.setenv("WANDB_API_KEY", "hush")
    monkeypatch.setenv("MKL_CBWR", "AVX2")  # Without it, the container would round differently.
    argv, variables = command_in(ContainerSettings(image="x"), tmp_path, gpus=gpus)
    assert "hush" not in " ".join(argv)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    options = options_for(Recipe(*json.loads(argv[-1])), is_rootless=True)
    [request] = options["device_requests"]
    assert (request.count, request.device_ids, request.capabilities) == (count, ids, [["gpu"]])
    assert options["environment"].items() >= {("WANDB_API_KEY", "hush"), ("MKL_CBWR", "AVX2")}
    assert (options["user"], options["network_mode"]) == ("0:0", "none")


@pytest.mark.parametrize(("gpus", "uuids"), [("all", ["GPU-c", "GPU-d"]), (["1"], ["GPU-d"])])
def test_in_a_job_docker_gets_the_jobs_own_gpus_by_uuid(tmp_path, monkeypatch, gpus, uuids):
    """Under cgroups, the machine's third and fourth are 0 and 1 to the job and its nvidia-smi."""
    for name, value in {"SLURM_JOB_ID": 7, "CUDA_VISIBLE_DEVICES": "0,1", "PATH": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(PaddockError, match="nvidia-smi cannot say"):
        command_in(ContainerSettings(image="x"), tmp_path, gpus=gpus)
    (tmp_path / "nvidia-smi").write_text(
        '#!/bin/sh\n[ "$*" = "--query-gpu=index,uuid --format=csv,noheader" ] || exit 2\n'
        "echo 0, GPU-c; echo 1, GPU-d"
    )
    (tmp_path / "nvidia-smi").chmod(0o755)
    argv, _ = command_in(ContainerSettings(image="x"), tmp_path, gpus=gpus)
    recipe = Recipe(*json.loads(argv[-1]))
    assert recipe.gpus == uuids and "CUDA_VISIBLE_DEVICES" not in recipe.variables


@pytest.mark.parametrize(
    ("container", "told"),
    [
        ({"image": "x"}, "No container engine answers at unix://.*absent.sock"),
        ({"image": "x", "mounts": ["/no/such/folder"]}, "no /no/such/folder to mount"),
        ({"image": "x.sif", "engine": "apptainer"}, "neither apptainer nor singularity"),
    ],
)
def test_a_missing_engine_is_named_and_not_retried(tmp_path, monkeypatch, container, told):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    with pytest.raises(PaddockError, match=told), supervisor_in(tmp_path) as supervisor:
        supervisor.add(ProcessSpec("sim", ["true"], container=ContainerSettings(**container)))
        supervisor.wait_for("sim")
    assert not events(tmp_path, "restarted")
