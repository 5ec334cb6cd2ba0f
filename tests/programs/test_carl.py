"""An unmodified CaRL checkout, from `train_parallel.py`'s flags to its scripts' arguments."""

import itertools
import json
import os
import re
import signal
import time
import zipfile
from pathlib import Path

import pytest
from carl_checkout import LEARNERS, ROUTES, calls, make_checkout
from helpers import ROOT, events, paddock, processes_in, read, started, wait_until

from paddock.errors import InputError
from paddock.importers.train_parallel import translate
from paddock.importers.writing import write_experiment
from paddock.runtime.reservations import Reservations
from paddock.studies.programs.job import changing_placeholders
from paddock.studies.programs.layout import Layout
from paddock.studies.programs.settings import ProgramsSettings

pytestmark = pytest.mark.xdist_group("gpu 0")  # Reservations on it are machine-wide.
# They must arrive as they are: no shell, YAML, Hydra or placeholder may touch them.
FURTHER = ["--lr", "1e-5", "--note", "a b; {rank} \\${HOME} ${x", "--use_x", "true", "--id=007"]
SERVER_FLAGS = (
    r"-carla-rpc-port=(\d+) -nosound -nullrhi -carla-primary-port=(\d+) "
    r"-carla-streaming-port=(\d+) -RenderOffScreen -graphicsadapter=0 -RPCThreads=2 "
    r"-StreamingThreads=2 -SecondaryThreads=2 -nothreading"
)
CPP = {
    "--PYTORCH_KERNEL_CACHE_PATH": "/cache",
    "--ppo_cpp_install_path": "/install/bin",
    "--cpp_singularity_file_path": "/ppo.sif",
    "--cpp_system_lib_path_1": "/lib one",
    "--cpp_system_lib_path_2": "/lib2",
}


@pytest.fixture
def checkout(repository):
    return make_checkout(repository)[0]


def command_line(checkout, *more):
    places = ["--git_root", str(checkout), "--carla_root", str(checkout.parents[1] / "my carla")]
    fleet = "--num_envs_per_node 2 --num_envs_per_gpu 2 --train_towns 1 10 --route_repetitions 20"
    return ["--exp_name", "Run", *places, *fleet.split(), "--seed", "7", *more]


def imported(flags):
    write_experiment("Mine", translate(flags), flags, overwrite=False)
    return "Mine"


def save(folder, name, whole=True):
    with zipfile.ZipFile(folder / name, "w") as archive:
        archive.writestr("data.pkl", b"weights" * 100)
    if not whole:
        os.truncate(folder / name, 300)


@pytest.mark.parametrize(
    ("algo", "nodes"),
    [
        *((algo, 1) for algo in LEARNERS),
        ("ppo", 2),
        *(pytest.param(algo, 2, marks=pytest.mark.soak) for algo in ("cpp", "sac")),
    ],
)
def test_the_scripts_get_train_parallels_arguments(
    repository, checkout, step_of, job_for, algo, nodes
):
    [port] = (reservations := Reservations()).ports(1)
    more = ["--gpu_ids", *["0"] * (1 if algo == "cpp" else nodes), "--num_nodes", str(nodes)]
    more += ["--rdzv_addr", "127.0.0.1", "--rdzv_port", str(port), *FURTHER]
    more += ["--train_cpp", *sum(CPP.items(), ())] if algo == "cpp" else ["--algo", algo]
    typed = command_line(checkout, *more)
    step = step_of(imported(typed))
    job = job_for(step)
    wait_until(lambda: len(calls(repository)) == 5 * nodes)
    (repository / "finish").touch()
    assert job.wait(30) == 0
    reservations.release()

    output = str(step.folder.absolute() / "output")
    servers = [re.fullmatch(SERVER_FLAGS, " ".join(c["words"])) for c in calls(repository, "Carla")]
    clients = sorted(call["words"] for call in calls(repository, "leaderboard"))
    files = [
        f"route_{town}_0{node}.xml.gz" for town in ("Town01", "Town10HD") for node in range(nodes)
    ]
    for words, file in zip(clients, files, strict=True):
        route, index = str(checkout / ROUTES / file), str(2 * int(file[-8]) + ("Town10" in file))
        assert words[:4] + words[7:] == [
            str(checkout),
            route,
            f"{output}/Run",
            index,
            "7",
            "False",
            "20",
        ]
    assert {words[4] for words in clients} == {found[1] for found in servers}
    ports = [
        *(p for found in servers for p in found.groups()),
        *(p for w in clients for p in w[5:7]),
    ]
    assert len(set(ports)) == 10 * nodes

    learners = [call["words"] for call in calls(repository, LEARNERS[algo])]
    host, meeting = "localhost" if nodes == 1 else "127.0.0.1", learners[0][4]
    store, expected = str(int(meeting) + 1), []
    for node in range(nodes):
        first, second = (words[6] for words in clients[node::nodes])
        # torchrun's first node must know the address for its own, whatever /etc/hosts says.
        words = [str(checkout), "1", str(nodes), host if node or algo == "cpp" else "localhost"]
        words.append(meeting)
        if algo == "cpp":
            words += ["/cache", "/install/bin", output, "/ppo.sif", "/lib one", "/lib2"]
            words += ["--ports", first, "--ports", second, "--load_file", "None"]
            words += ["--num_envs", str(2 * nodes), "--exp_name", "Run", "--tcp_store_port", store]
            words += ["--team_code_folder", f"{checkout}/team_code", "--gpu_ids", "0", *FURTHER]
        else:
            words += [*typed, "--ports", first, second, "--logdir", output, "--load_file", "None"]
            words += ["--num_envs_per_proc", "2", "--tcp_store_port", store, "--rdzv_addr", host]
        expected.append(words)
    assert sorted(learners) == sorted(expected)
    for call in calls(repository, "start_"):
        assert {f"{checkout}/custom_leaderboard/leaderboard", str(ROOT / "tests")} <= set(
            call["imports"]
        )
    assert {call["folder"] for call in calls(repository, "start_")} == {f"{checkout}/team_code"}


def crash(repository, script, mark, everyone):
    """Kill the newest process with that in its words. Returns the calls of the next life."""
    before = len(calls(repository))
    [*_, victim] = (each for each in calls(repository, script) if mark in " ".join(each["words"]))
    killed_at = time.time()
    os.kill(victim["pid"], signal.SIGKILL)
    wait_until(lambda: len(calls(repository)) == before + everyone)
    again = calls(repository)[before:]
    assert again[0]["time"] - killed_at < 5
    return again


def skipping(again):
    clients = [each["words"] for each in again if "leaderboard" in each["script"]]
    return [Path(words[1]).name for words in clients if words[8] == "True"]


def loaded(again):
    learners = [each["words"] for each in again if "learner" in each["script"]]
    return {Path(words[words.index("--load_file") + 1]).name for words in learners}


def test_after_a_crash_all_resume_and_only_its_client_skips(repository, checkout):
    told = paddock("import", "train_parallel", "--name", "Mine", *command_line(checkout)).stdout
    assert "Wrote config/experiment/Mine.yaml" in told
    results = repository / "results/Mine"
    with started(repository, "Mine") as snakemake:
        snakemake.until(lambda: len(calls(repository)) == 5)
        [run] = results.glob("steps/programs-*/output/Run")
        for name in ("model_latest_000000000", "optimizer_latest_000000000", "model_final"):
            save(run, f"{name}.pth")
        save(run, "model_latest_000000001.pth")
        save(run, "optimizer_latest_000000001.pth", whole=False)
        save(run, "model_latest_000000002.pth")

        again = crash(repository, "leaderboard", "Town10HD", 5)
        assert skipping(again) == ["route_Town10HD_00.xml.gz"]
        assert loaded(again) == {"model_latest_000000000.pth"}
        save(run, "optimizer_latest_000000002.pth")
        [port] = (each["words"][4] for each in again if "Town01" in " ".join(each["words"]))
        again = crash(repository, "Carla", f"rpc-port={port}", 5)
        assert skipping(again) == ["route_Town01_00.xml.gz"]
        assert loaded(again) == {"model_latest_000000002.pth"}
        assert skipping(crash(repository, "learner", "", 5)) == []
        snakemake.until(lambda: "checkpoint 2" in paddock("status", "Mine").stdout)
        (repository / "finish").touch()
        assert snakemake.wait(60) == 0, (repository / "output.txt").read_text()
    published = read(results / "manifest.json")["files"]
    assert published == ["model_final.pth", "metrics.json", "index.html"]
    assert len(events(results, "restarted")) == 15
    assert len(processes_in(repository)) == 1 and not processes_in(checkout / "team_code")


def test_a_crash_on_one_node_restarts_both(repository, checkout, step_of, job_for):
    [port] = (reservations := Reservations()).ports(1)
    places = f"paths.checkout='{checkout}' site.carla.folder='{repository}/my carla'"
    job = job_for(
        step_of(
            "CaRL_sac",
            f"{places} values.envs_per_rank=1 routes.folder='{checkout / ROUTES}' "
            f"site.nodes=2 site.rendezvous=127.0.0.1:{port}",
        )
    )
    wait_until(lambda: len(calls(repository)) == 6)
    [run] = repository.glob("results/*/steps/*/output/CaRL_sac")
    for name in ("000010000", "000020000_q_optimizer"):
        save(run, f"model_latest_{name}.pth")
    again = crash(repository, "leaderboard", "Town02", 6)
    assert skipping(again) == ["route_Town02_00.xml.gz"]
    assert loaded(again) == {"model_latest_000010000.pth"}
    assert skipping(crash(repository, "leaderboard", "Town01", 6)) == ["route_Town01_00.xml.gz"]
    assert "--gpu_ids 0 0 --ports" in " ".join(calls(repository, "learner")[-1]["words"])
    (repository / "finish").touch()
    assert job.wait(30) == 0
    reservations.release()


def laid_out(step):
    """Each copy's command, and the names of those that it waits for."""
    settings = ProgramsSettings.parse({**step.details["settings"], "site": step.site})
    layout = Layout(settings, step.experiment_folder.name, step.folder, node=0)
    changing = changing_placeholders(str, str, ("localhost", 0))
    return {
        copy.name: (
            layout.placeholders_of(copy, changing).words(copy.group.command),
            {each.name for each in copy.waits_for},
        )
        for copy in layout.fill(range, lambda count: ["0"] * count, str)
    }


def test_carl_ppo_is_the_shipped_recipe(repository, checkout, step_of):
    (routes := checkout / ROUTES).with_name("1000_meters_old_scenarios_02").symlink_to(routes)
    for town, index in itertools.product([*(f"0{n}" for n in range(1, 8)), "10HD"], range(32)):
        (routes / f"route_Town{town}_{index:02d}.xml.gz").touch()
    places = f"paths.checkout='{checkout}' paths.carla='{repository}/my carla'"
    step, other = step_of("CaRL_ppo", places), step_of("CaRL_ppo", f"{places} seed=1")
    copies = laid_out(step)
    words = copies["learner-0"][0]
    flags = dict(itertools.pairwise(words))
    # From the config.json of the released v1.1 run.
    released = {"total_batch_size": 65536, "total_minibatch_size": 16384, "update_epochs": 3}
    released |= {"learning_rate": 2.5e-4, "clip_coef": 0.1, "num_envs_per_proc": 32}
    assert {key: float(flags[f"--{key}"]) for key in released} == released
    assert (flags["--reward_type"], flags["--image_encoder"]) == ("simple_reward", "roach_ln2")
    assert step.needs.gpus == 8 and copies["client-255"][0][-1] == "30"
    assert copies["client-0"][1] == {f"server-{index}" for index in range(256)}
    # Two runs in one checkout, on any machines, name no socket alike.
    both = [*copies.items(), *laid_out(other).items()]
    assert len({words[8] for name, (words, _) in both if "client" in name}) == 512


def test_every_flag_is_honoured_or_explained(repository, checkout, step_of):
    (run := checkout / "results/Run").mkdir(parents=True)
    save(run, "model_latest_000000005.pth")
    more = (
        "--gpu_ids 3 2 --start_port 5000 --routes_folder roach_preprocessed_routes --num_nodes 1 "
        "--node_id 0 --rdzv_addr localhost --rdzv_port 0 --ml_cloud 1 --use_traj_sync_ppo "
        "--algo ppo --train_cpp no --carla_singularity T --carla_singularity_path /carla.sif "
        "--debug yes --train_town 3"
    )
    typed = command_line(checkout, *more.split(), *sum(CPP.items(), ()))
    told = paddock("import", "train_parallel", "--name=Mine", "--json", *typed)
    remarks = {each["flag"]: each for each in json.loads(told.stdout)["flags"]}
    assert set(remarks) == {each for each in typed if each.startswith("--")}
    assert {flag for flag, each in remarks.items() if not each["is_honoured"]} == {
        *("--start_port", "--node_id", "--rdzv_addr", "--rdzv_port", "--train_cpp"),
        *("--num_envs_per_gpu", *CPP),
    }
    assert "If you meant --train_towns" in remarks["--train_town"]["told"]

    step = step_of("Mine")
    server = (settings := step.details["settings"])["groups"]["server"]
    assert [settings["values"][key] for key in ("ranks", "envs_per_rank")] == ["2", "1"]
    assert (step.site.gpus, settings["values"]["gpu_ids"]) == (("2", "3"), ["1", "0"])
    assert (step.site.restarts, settings["output_folder"]) == (0, str(run.parent))
    assert (server["start_interval_s"], server["container"]["image"]) == (7, "/carla.sif")
    again = paddock("import", "train_parallel", "--name=Mine", *typed)
    assert again.returncode == 1 and "add --overwrite" in again.stdout


@pytest.mark.parametrize(
    ("more", "told"),
    [
        ("--num_envs_per_gpu 8", r"\(2\) must be a multiple of --num_envs_per_gpu \(8\)"),
        ("--NO_CARS 1", "--NO_CARS is a flag of the launcher in CaRL's development tree"),
        ("--train_mode=ppo", "--train_mode is a flag"),
        ("--train_towns 8", "invalid choice"),
        ("--train_cpp", "Add --cpp_singularity_file_path"),
        ("--git_root /nowhere", "'paths.checkout': there is no /nowhere"),
        ("--git_root .", "there is no file .*/team_code/start_leaderboard.sh"),
        ("--train_towns 1 --num_envs_per_node 6", "has 4 route files of town 1, but 6 ranks"),
    ],
)
def test_what_train_parallel_fails_at_late_is_refused_early(checkout, step_of, more, told):
    with pytest.raises(InputError, match=told):
        step_of(imported(command_line(checkout, *more.split())))
