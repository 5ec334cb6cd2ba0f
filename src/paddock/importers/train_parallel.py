"""The flags of CaRL's `train_parallel.py`, as settings of the experiments that run a checkout."""

import argparse
import difflib
import itertools
from collections.abc import Sequence
from pathlib import Path

from paddock.config.validation import expand_home
from paddock.errors import InputError
from paddock.importers.writing import FlagParser, Translation
from paddock.studies.programs.placeholders import escape

_TOWNS = (1, 2, 3, 4, 5, 6, 7, 10, 12, 13, 15)
_ROUTES = "custom_leaderboard/leaderboard/data"
_RENDEZVOUS_PORT = 29400
_MOST_ENVS = 65_536
_SWITCHES = ("use_traj_sync_ppo", "train_cpp", "carla_singularity", "debug")
_NUMBERS = {
    "start_port": 1024,
    "route_repetitions": 10,
    "num_envs_per_node": 1,
    "num_envs_per_gpu": 8,
    "seed": 0,
    "num_nodes": 1,
    "node_id": 0,
    "rdzv_port": 0,
    "ml_cloud": 0,
}
_TEXTS = {
    "exp_name": "PPO_000",
    "routes_folder": "roach_preprocessed_routes",
    "rdzv_addr": "localhost",
    # Their defaults are paths on the author's machines.
    **dict.fromkeys(["git_root", "carla_root", "carla_singularity_path"]),
}
_CPP_VALUES = {
    "PYTORCH_KERNEL_CACHE_PATH": "kernel_cache",
    "team_code_folder": "team_code",
    "ppo_cpp_install_path": "install",
    "cpp_singularity_file_path": "image",
    "cpp_system_lib_path_1": "system_libraries",
    "cpp_system_lib_path_2": "cuda_libraries",
}
_OF_THE_DEVELOPMENT_TREE = {"NO_CARS", "train_mode"}
_FLAGS = [*_SWITCHES, *_NUMBERS, *_TEXTS, *_CPP_VALUES, "algo", "gpu_ids", "train_towns"]


def translate(arguments: Sequence[str]) -> Translation:
    """Its remarks cover every flag that is typed, and every default that matters."""
    flags, further = _parser().parse_known_args(arguments)
    typed = {word.removeprefix("--").partition("=")[0] for word in arguments if word[:2] == "--"}
    for flag in sorted(typed & _OF_THE_DEVELOPMENT_TREE):
        raise InputError(
            f"--{flag} is a flag of the launcher in CaRL's development tree, whose scripts take "
            "other arguments, and the learner would ignore it. Use CaRL's released CARLA/ folder "
            "and leave the flag out."
        )
    algo = "cpp" if flags.train_cpp else "ppo" if flags.algo == "ppo" else "sac"
    result = Translation(f"CaRL_{algo}")
    result.honour("--train_cpp" if flags.train_cpp else "--algo", {}, f"Based on {result.base}")
    _places(result, flags)
    _fleet(result, flags)
    _nodes(result, flags)
    result.honour("--seed", {"seed": flags.seed})
    if flags.ml_cloud:
        intervals = {"groups.server.start_interval_s": 7, "groups.client.start_interval_s": 0.2}
        result.honour("--ml_cloud", intervals)
    if flags.debug:
        result.honour("--debug", {"site.restarts": 0}, "site.restarts=0. Logs are always kept")
    if flags.carla_singularity:
        image = _path(flags, "carla_singularity_path")
        settings = {"engine": "apptainer", "image": image, "flags": ["--nv"]}
        container = {"groups.server.container": settings}
        result.honour("--carla_singularity", container, "Servers run in Apptainer or Singularity")
        result.honour("--carla_singularity_path", {}, f"groups.server.container.image={image}")
    for flag, key in _CPP_VALUES.items():
        if flags.train_cpp and (flag in typed or key == "image"):
            result.honour(f"--{flag}", {f"values.{key}": escape(_path(flags, flag))})
    _forward(result, arguments, further, in_cpp=flags.train_cpp)

    told = {remark.flag for remark in result.remarks}
    for flag in (each for each in _FLAGS if each in typed and f"--{each}" not in told):
        result.drop(f"--{flag}", _why_not_needed(flag, flags))
    return result


def _parser() -> FlagParser:
    parser = FlagParser("train_parallel")
    for flag in _SWITCHES:
        parser.add_argument(f"--{flag}", type=_is_yes, nargs="?", const=True, default=False)
    for flag, number in _NUMBERS.items():
        parser.add_argument(f"--{flag}", type=int, default=number)
    for flag in (*_TEXTS, *_CPP_VALUES):
        parser.add_argument(f"--{flag}", default=_TEXTS.get(flag))
    parser.add_argument("--algo", nargs="?", const="sac", default="ppo")
    parser.add_argument("--gpu_ids", type=int, nargs="+", default=[0])
    parser.add_argument("--train_towns", type=int, nargs="+", choices=_TOWNS, default=_TOWNS[:6])
    return parser


def _is_yes(word: str) -> bool:
    is_yes = word.lower() in ("yes", "y", "true", "t", "1")
    if not is_yes and word.lower() not in ("no", "n", "false", "f", "0", "off"):
        raise argparse.ArgumentTypeError(f"'{word}' is neither true nor false")
    return is_yes


def _path(flags: argparse.Namespace, flag: str) -> str:
    if not (given := getattr(flags, flag)):
        raise InputError(f"Add --{flag}. Its default is a path on the author's machine.")
    return str(expand_home(Path(given)).absolute())


def _places(result: Translation, flags: argparse.Namespace) -> None:
    root = Path(_path(flags, "git_root"))
    result.honour("--git_root", {"paths.checkout": str(root)})
    result.honour("--carla_root", {"paths.carla": _path(flags, "carla_root")})
    result.honour("--routes_folder", {"routes.folder": str(root / _ROUTES / flags.routes_folder)})
    result.honour("--route_repetitions", {"values.repetitions": flags.route_repetitions})
    name = {"values.exp_name": escape(flags.exp_name)}
    if any((run := root / "results" / flags.exp_name).glob("model_latest_*.pth")):
        told = f"Carries on the run in {run}. To start afresh, remove output_folder"
        result.honour("--exp_name", name | {"output_folder": str(run.parent)}, told)
    else:
        result.honour("--exp_name", name)


def _fleet(result: Translation, flags: argparse.Namespace) -> None:
    envs = flags.num_envs_per_node
    per_rank = 1 if flags.use_traj_sync_ppo else flags.num_envs_per_gpu
    if min(envs, per_rank, flags.num_nodes) < 1 or envs % per_rank:
        raise InputError(
            f"--num_envs_per_node ({envs}) must be a multiple of --num_envs_per_gpu ({per_rank}), "
            "and they and --num_nodes at least 1."
        )
    if envs * flags.num_nodes > _MOST_ENVS:
        raise InputError(f"--num_envs_per_node times --num_nodes may be at most {_MOST_ENVS:,}.")
    ranks = envs // per_rank
    result.honour("--num_envs_per_node", {"values.ranks": ranks}, f"values.ranks={ranks}, per node")
    sharing = "--use_traj_sync_ppo" if flags.use_traj_sync_ppo else "--num_envs_per_gpu"
    result.honour(sharing, {"values.envs_per_rank": per_rank})

    towns = list(flags.train_towns[:envs])
    told = f"routes.towns={towns}"
    if len(flags.train_towns) != envs:
        told += f", which {envs} simulators take in turn"
    result.honour("--train_towns", {"routes.towns": towns}, told)

    # The learner sees only the GPUs that paddock reserves for it, numbered from zero.
    wanted = len(flags.gpu_ids) if flags.train_cpp else ranks * flags.num_nodes
    ids = list(itertools.islice(itertools.cycle(flags.gpu_ids), max(wanted, len(flags.gpu_ids))))
    distinct = sorted(set(ids))
    gpus = {"values.gpu_ids": list(map(distinct.index, ids)), "groups.learner.gpus": len(distinct)}
    if distinct != list(range(len(distinct))):
        gpus["site.gpus"] = distinct
    result.honour("--gpu_ids", gpus)


def _nodes(result: Translation, flags: argparse.Namespace) -> None:
    result.honour("--num_nodes", {"site.nodes": flags.num_nodes})
    if flags.num_nodes > 1 and flags.rdzv_addr != "localhost":
        address = f"{flags.rdzv_addr}:{flags.rdzv_port or _RENDEZVOUS_PORT}"
        told = f"site.rendezvous={address}. Under SLURM it is found from the allocation"
        result.honour("--rdzv_addr", {"site.rendezvous": address}, told)
        result.honour("--rdzv_port", {}, "The nodes meet there, and the learners on a free port")


def _forward(
    result: Translation, arguments: Sequence[str], further: Sequence[str], *, in_cpp: bool
) -> None:
    """The C++ learner gets the further flags, and the others the whole command line."""
    words = list(map(escape, further)) if in_cpp else _with_placeholders(arguments)
    result.settings["values"]["flags" if in_cpp else "launcher_flags"] = words
    for flag in dict.fromkeys(each.partition("=")[0] for each in further if each[:2] == "--"):
        near = difflib.get_close_matches(flag[2:], _FLAGS, n=1, cutoff=0.85)
        doubt = f". If you meant --{near[0]}, import again" if near else ""
        result.honour(flag, {}, f"Forwarded to the learner as it is{doubt}")


def _with_placeholders(arguments: Sequence[str]) -> list[str]:
    """So that an override of one of these three reaches the learner too."""
    missing, words = {"--exp_name", "--seed", "--gpu_ids"}, []
    own, is_replaced = set(missing), False
    for word in arguments:
        if (flag := word.partition("=")[0]) in own:
            missing.discard(flag)
            words += [flag, f"{{{flag[2:]}}}"]
            is_replaced = flag == word
        elif word.startswith("--") or not is_replaced:
            words.append(escape(word))
            is_replaced = False
    return [*words, *(word for flag in sorted(missing) for word in (flag, f"{{{flag[2:]}}}"))]


def _why_not_needed(flag: str, flags: argparse.Namespace) -> str:
    if flag in (*_SWITCHES, "ml_cloud"):
        return "It is off"
    if flag in _CPP_VALUES:
        return "Only --train_cpp uses it"
    if flag.startswith("rdzv"):
        return (
            "paddock picks a free port on this machine"
            if flags.num_nodes == 1
            else "SLURM's allocation gives the address. Without SLURM, set site.rendezvous"
        )
    return {
        "start_port": "paddock reserves free ports, and names each run's sockets apart",
        "node_id": "One file serves all nodes. Without SLURM, start the others with `paddock join`",
        "algo": "--train_cpp overrides it",
        "num_envs_per_gpu": "--use_traj_sync_ppo gives each simulator its own rank",
        "carla_singularity_path": "Only --carla_singularity uses it",
    }[flag]
