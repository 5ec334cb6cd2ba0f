"""`compute_policy_costs.py`'s command line, with configurations in its form."""

import json

import pytest
import torch
from helpers import make_repository

from paddock.errors import InputError
from paddock.importers.compute_policy_costs import translate
from paddock.importers.writing import write_experiment
from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES
from paddock.studies.pac_bayes.policies import draw_policies

QUADROTOR = {
    **{"example": "quadrotor", "num_trials": 480, "start_seed": 100, "num_policy_eval": 50},
    **{"num_itr": 636, "lr_mu": 1, "lr_logvar": 0.01, "delta": 0.01, "num_gpu": 4},
    **{"comp_len": 12, "prim_horizon": 20, "num_obs": 23, "r_lim": [0.05, 0.3], "alpha": 1.0},
    **{"save_file_v": "quad", "x_min": -5, "_comment": "Words."},
}


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.chdir(make_repository(tmp_path))
    (path := tmp_path / "theirs/configs/config.json").parent.mkdir(parents=True)

    def plan(config, *flags):
        path.write_bytes(config if isinstance(config, bytes) else json.dumps(config).encode())
        write_experiment(
            "Mine", translate(["--config_file", str(path), *flags]), [], overwrite=True
        )
        return plan_experiment("Mine", "", STUDIES)

    return plan


def test_the_quadrotors_is_pac_paper(imported):
    ours, theirs = plan_experiment("PAC_paper", "", STUDIES), imported(QUADROTOR, "--num_envs=4000")
    assert theirs.settings.certificate == ours.settings.certificate
    assert theirs.own[0].settings["robot"] == ours.own[0].settings["robot"]
    assert theirs.settings.prior.model_copy(update={"chunk_size": 4}) == ours.settings.prior
    windows = json.dumps(QUADROTOR, indent=4).replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        assert imported(windows.encode(encoding), "--num_envs=4000").settings == theirs.settings


def test_a_prior_beside_the_file_is_used_with_its_seeds(imported, tmp_path):
    (weights := tmp_path / "theirs/Weights").mkdir()
    for part in ("mu", "logvar"):
        stored = {"0": torch.zeros(944)}
        torch.save(stored, weights / f"{part}_m_best.pt", _use_new_zipfile_serialization=False)
    config = {"example": "minitaur", "num_trials": 10, "start_seed": 10, "load_prior_from": "m"}
    plan = imported(config | {"max_angle": 20, "alpha": 0}, "--num_policies", "3")
    assert (plan.settings.prior.given.seeds, plan.settings.certificate.first_seed) == (
        range(20),
        20,
    )
    assert plan.own[0].settings["robot"]["arguments"]["max_angle_deg"] == 20
    assert draw_policies(plan.own[0]).files == ["policies.npy"]


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        (QUADROTOR, ["--start_seed", "1"], "would void the bound. Give 580 or more"),
        (QUADROTOR | {"example": "quadrotr"}, [], "Did you mean 'quadrotor'"),
        (QUADROTOR | {"image_size": 64}, [], "image_size is 64"),
        (QUADROTOR | {"lr_mu": "fast"}, [], "lr_mu: .*'fast'"),
        (QUADROTOR, ["--num_envs", "0"], r"certificate\.environments"),
        ({"example": "biped"}, [], "start_seed is missing"),
        (b'{"example": "biped",}', [], "line 1 column"),
        (b'{"delta": 0.1, "delta": 0.2}', [], "delta twice"),
        (b"[" * 100_000, [], "nested"),
    ],
    ids=range(9),
)
def test_a_bad_one_is_named_with_its_cause(imported, config, flags, message):
    with pytest.raises(InputError, match=rf"config\.json: .*{message}"):
        imported(config, *flags)
