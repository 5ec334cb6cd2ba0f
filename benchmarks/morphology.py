"""A lifetime's speed with the paper's learner, and how long the paper's run takes to begin."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np
import stable_baselines3
import torch
from common import Figure, medians
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from paddock.config.compose import compose
from paddock.store.steps import Step
from paddock.studies.morphology.bodies.founders import draw_founders
from paddock.studies.morphology.bodies.genome import Genome
from paddock.studies.morphology.bodies.mjcf import DROP_M
from paddock.studies.morphology.bodies.space import DesignSpace
from paddock.studies.morphology.lifetimes import runner_for
from paddock.studies.morphology.plan import plan
from paddock.studies.morphology.records import Birth
from paddock.studies.morphology.worlds.catalogue import WORLDS
from paddock.studies.morphology.worlds.tasks import CONTROL_STEP_S
from paddock.studies.morphology.worlds.vector_env import SUBSTEPS, compile_model


class OneBody(gym.Env):
    """FT as it is usually written: one simulation, with the same observation and reward."""

    def __init__(self, genome: Genome) -> None:
        self._model = model = compile_model(genome, WORLDS["FT"])
        self._data, self._lowest_m = mujoco.MjData(model), (model.qpos0[2] - DROP_M) / 2
        self.action_space = gym.spaces.Box(-1, 1, (model.nu,))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self._observe().shape)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        mujoco.mj_resetData(self._model, self._data)
        self._data.qpos += self.np_random.uniform(-0.005, 0.005, self._model.nq)
        self._data.qvel += self.np_random.uniform(-0.005, 0.005, self._model.nv)
        mujoco.mj_forward(self._model, self._data)
        self._steps = 0
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        data, before_m = self._data, self._data.qpos[0]
        data.ctrl[:] = action
        mujoco.mj_step(self._model, data, SUBSTEPS)
        self._steps += 1
        reward = (data.qpos[0] - before_m) / CONTROL_STEP_S - 1e-3 * float(action @ action)
        has_ended = data.qpos[2] <= self._lowest_m or abs(data.qpos[1]) >= 74
        return self._observe(), reward, has_ended, self._steps >= 1000, {}

    def _observe(self) -> np.ndarray:
        data = self._data
        tips = data.site_xpos[1:] - data.site_xmat[1:, 2::3] * self._model.site_size[1:, 1:2]
        tips_xy = (tips - data.site_xpos[0]) @ data.site_xmat[0].reshape(3, 3)[:, :2]
        parts = data.qpos[7:], data.qvel, data.sensordata, tips_xy.ravel()
        return np.concatenate(parts, dtype=np.float32)


def _peer(genome: Genome, step: Step) -> stable_baselines3.PPO:
    algo, envs = step.settings["algo"], step.settings["lifetime"]["envs"]
    return stable_baselines3.PPO(
        "MlpPolicy",
        VecNormalize(make_vec_env(lambda: OneBody(genome), envs, seed=0)),
        learning_rate=algo["learning_rate"],
        n_steps=algo["rollout_steps"],
        batch_size=algo["rollout_steps"] * envs // algo["minibatches"],
        n_epochs=algo["epochs"],
        clip_range_vf=algo["value_clip_range"],
        ent_coef=algo["entropy_weight"],
        device="cpu",
        seed=0,
    )


def lifetime() -> Iterator[Figure]:
    """Bare MuJoCo steps the same model under random controls, and resets a body that has fallen."""
    steps = plan(Path("unused", "steps"), compose(Path("config"), "EVO_paper")).own
    step = next(each for each in steps if each.kind == "lifetimes")
    genome = next(each for each in draw_founders(DesignSpace(), 32, 0) if each.limb_count == 8)
    ours, peer = runner_for(step, Birth("0", 0, "0", None, None, genome)), _peer(genome, step)
    samples, model = (
        ours.settings.rollout_steps * ours.envs.num_envs,
        compile_model(genome, WORLDS["FT"]),
    )
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    qpos, ctrl, lowest_m = data.qpos, data.ctrl, (model.qpos0[2] - DROP_M) / 2
    torch.set_num_threads(1)

    def bare() -> None:
        for controls in rng.normal(size=(samples, model.nu)).clip(-1, 1):
            ctrl[:] = controls
            mujoco.mj_step(model, data, SUBSTEPS)
            if qpos[2] <= lowest_m:
                mujoco.mj_resetData(model, data)

    def rate_of(work: Callable[[], object]) -> float:
        start_s = time.process_time()
        work()
        return samples / (time.process_time() - start_s)

    rate, bare_rate, peer_rate = medians(
        lambda: rate_of(ours.update),
        lambda: rate_of(bare),
        lambda: rate_of(lambda: peer.learn(samples, reset_num_timesteps=False)),
    )
    name, unit = f"Lifetime of 8 limbs and {model.nu} hinges", "samples per CPU-second"
    yield Figure(name, unit, rate, "bare MuJoCo", bare_rate)
    yield Figure(name, unit, rate, "Stable-Baselines3", peer_rate)


def founders() -> Iterator[Figure]:
    """The peers are the time that each is allowed."""
    start_s = time.perf_counter()
    draw_founders(DesignSpace(), 576, seed=0)
    yield Figure("EVO_paper's founders", "s", time.perf_counter() - start_s, "the limit", 120)

    with tempfile.TemporaryDirectory() as folder:
        for name in ("config", "workflow", "profiles"):
            shutil.copytree(name, Path(folder, name))
        shutil.copy("Snakefile", folder)
        command = [sys.executable, "-m", "snakemake", "-n", "results/EVO_paper/done"]
        start_s = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        took_s = time.perf_counter() - start_s
    yield Figure("EVO_paper's first dry run", "s", took_s, "the limit", 30)
