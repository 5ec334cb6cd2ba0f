"""Whatever is done to a valid file or command line, the outcome is a result or an `InputError`."""

import contextlib
import io
import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_datasets import write_original
from xodr import lane, road, section, signal

from paddock.config.compose import compose, to_yaml
from paddock.config.user_files import parse_yaml, read_yaml
from paddock.driving.maps.reader import read_town
from paddock.driving.routes.files import read_routes
from paddock.errors import InputError
from paddock.importers import (
    compute_policy_costs,
    derl_evolution,
    multi_gpu_collection,
    run_es,
    train_parallel,
)
from paddock.studies.imitation.dataset import Episode
from paddock.studies.pac_bayes.arrays import read_costs, seeds_recorded_in

NUMBERS = ["0", "-1", "0.5", "1e29", "-1e29", "1e999", "nan", ".inf", "1,5"]
WORDS = [*NUMBERS, "true", "null", "a", "[]", "[1]", "[[]]", "{}", "[a,a,a]", "${a}", "*a"]
EXPERIMENT = "defaults: [_self_]\na: &a {b: 1e-3, c: [x, 'y']}\nd: *a\ne: ${a.b}\n"
RUN_ES = """env: {name: CartPole-v1, max_step: 500, pomdp: False}
network: {name: gym_model, num_state: 4, gru: False}
strategy: {name: openai_es, init_sigma: 2, sigma_decay: 0.9, learning_rate: 0.1, offspring_num: 8}
"""
DERL = """NUM_NODES: 16
EVO: {SELECTION_CRITERIA: [reward], SELECTION_CRITERIA_OBJ: [-1], TOURNAMENT_TYPE: aging_num}
LIMB: {HEIGHT_RANGE: [0.2, 0.4, 0.1]}
PPO: {BATCH_SIZE: 512, CLIP_EPS: 0.2}
"""
COSTS = {"example": "quadrotor", "num_trials": 4, "start_seed": 1, "r_lim": [0.1, 0.3], "x_min": -5}
LINK = '<link><successor elementId="2" contactPoint="start"/></link>'
TOWN = "<OpenDRIVE>{}{}</OpenDRIVE>".format(
    road(20, lanes=section(lane(-1, inside='<link><successor id="-1"/></link>')), inside=LINK),
    road(20, '<arc curvature="0.01"/>', inside=signal("206", 10), x=20, id=2, junction=3),
)
ROUTES = """<routes><route id="0" town="A"><waypoint x="1" y="2" z="0" yaw="9" command="4"/>
<waypoint x="9" y="2"/><scenarios><scenario type="DynamicObjectCrossing">
<trigger_point x="3" y="2"/><distance value="5"/></scenario></scenarios></route></routes>"""


@st.composite
def mutations(draw, content):
    """A value is replaced, or a few bytes are, or the end is cut off."""
    content = content.encode() if isinstance(content, str) else content
    chance = draw(st.randoms(use_true_random=True))  # Hypothesis would favour the first bytes.
    values = list(re.finditer(rb'(?:="|: |, |\[)([\w.-]+)', content))
    if len(values) > 3 and chance.random() < 0.7:
        start, end = chance.choice(values).span(1)
        return content[:start] + chance.choice(WORDS).encode() + content[end:]
    start = chance.randrange(len(content))
    rest = content[start + chance.randrange(3) :] if chance.random() < 0.9 else b""
    return content[:start] + chance.randbytes(chance.randrange(3)) + rest


def require_result_or_message(path, content, read, examples=40):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    read(path)

    @settings(max_examples=examples)
    @given(mutations(content))
    def check(mutated):
        path.write_bytes(mutated)
        try:
            read(path)
        except InputError as error:
            assert path.stem in str(error)

    check()


def importer(module, flag):
    return lambda path: parse_yaml(to_yaml(module.translate([flag, str(path)]).settings), "")


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


def read_frame(path):
    episode = Episode(path if path.suffix == ".zip" else path.parent)
    return [(episode.measurements(index), episode.image(index)) for index in range(len(episode))]


@pytest.mark.parametrize(
    ("name", "content", "read"),
    [
        ("Mine.yaml", EXPERIMENT, read_yaml),
        ("Mine.yaml", RUN_ES, importer(run_es, "--cfg-path")),
        ("Mine.yml", DERL, importer(derl_evolution, "--cfg")),
        ("Mine.json", json.dumps(COSTS), importer(compute_policy_costs, "--config_file")),
        ("Mine.xodr", TOWN, read_town),
        ("Mine.xml", ROUTES, lambda path: [route.is_dense for route in read_routes(path)]),
        ("Mine.npy", saved(np.save, np.eye(2)), read_costs),
        ("Mine.npz", saved(np.savez_compressed, first_seed=1, environments=2), seeds_recorded_in),
    ],
    ids=["yaml", "run_es", "derl", "policy_costs", "town", "routes", "matrix", "prior"],
)
def test_a_mutated_file(tmp_path, name, content, read):
    require_result_or_message(tmp_path / name, content, read)


def test_a_mutated_experiment(tmp_path):
    (path := tmp_path / "experiment/Mine.yaml").parent.mkdir()
    require_result_or_message(path, EXPERIMENT, lambda _: compose(tmp_path, "Mine"), examples=10)


@pytest.mark.parametrize("name", ["measurements_00000.json", "CentralRGB_00000.png"])
def test_a_mutated_frame(tmp_path, name):
    path = write_original(tmp_path, [2], size=(4, 3)) / "episode_00000" / name
    require_result_or_message(path, path.read_bytes(), read_frame)


def test_a_mutated_packed_episode(tmp_path):
    folder = write_original(tmp_path, [1], size=(4, 3)) / "episode_00000"
    shutil.make_archive(folder, "zip", tmp_path, folder.name)
    path = folder.with_suffix(".zip")
    require_result_or_message(path, path.read_bytes(), read_frame)


@pytest.mark.parametrize(
    ("module", "flags"),
    [
        (multi_gpu_collection, "-ids 01 -n 2 -e 3 -g 1 -s 0 -pt data -ct image -t 1"),
        (
            train_parallel,
            "--git_root a --carla_root b --num_envs_per_node 2 --num_envs_per_gpu 1 --gpu_ids 0 1 "
            "--num_nodes 2 --train_towns 1 2 --debug true --exp_name c --lr 1e-5",
        ),
    ],
    ids=["multi_gpu_collection", "train_parallel"],
)
def test_mutated_flags(module, flags):
    module.translate(words := flags.split())

    @given(st.sampled_from(range(len(words))), st.sampled_from([*WORDS, "", "9" * 12, "~nobody9"]))
    def check(index, word):
        with contextlib.suppress(InputError):
            to_yaml(module.translate([*words[:index], word, *words[index + 1 :]]).settings)

    check()


@pytest.mark.parametrize(
    ("flags", "told"),
    [("\u2013seed 3", "long dash"), ("--exp_name \u201ca", "curly"), ("--debug ture", "neither")],
    ids=range(3),
)
def test_a_flag_that_would_be_misread_is_refused(flags, told):
    with pytest.raises(InputError, match=told):
        train_parallel.translate(f"--git_root a --carla_root b {flags}".split())
