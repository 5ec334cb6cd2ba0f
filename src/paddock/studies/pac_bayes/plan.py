"""The steps of a certificate: the prior, the cost matrix, the posterior and its test."""

import math
from pathlib import Path
from typing import Any

from paddock.algos.plan import require_wandb
from paddock.config.keying import for_step
from paddock.config.user_modules import source_files
from paddock.errors import InputError
from paddock.runtime.parallel.plan import ParallelMap, parallel_needs
from paddock.store.needs import Needs, expects_gpus
from paddock.store.plans import Kind, Plan, Planner
from paddock.store.steps import Milestone, Step
from paddock.studies.pac_bayes.arrays import seeds_recorded_in
from paddock.studies.pac_bayes.settings import BUILT_IN, PacBayesSettings, Seeds

# On one slow core. A user's robot is taken to be as dear as the dearest.
_ROLLOUT_S = {"quadrotor": 0.001, "minitaur": 0.2, "biped": 0.0009}
_SMALL = Needs(memory_mb=1500)
PRIOR = Kind("prior", (), ("prior.npz", "training.csv"), ParallelMap)
POLICIES: Kind[Any] = Kind("policies", ("prior",), ("policies.npy",))
SHARD: Kind[Any] = Kind("shard", ("policies",), ("costs.npy",))
MATRIX: Kind[Any] = Kind("matrix", ("policies", "shards"), ("costs.npy",))
POSTERIOR: Kind[Any] = Kind(
    "posterior", ("policies", "matrix"), ("certificate.json", "posterior.npy")
)
VERDICT: Kind[Any] = Kind(
    "verdict", ("policies", "matrix", "posterior", "tests", "untrained"), ("test.json",)
)
_FILES_IN_ORDER = (
    *("prior.npz", "policies.npy", "costs.npy", "certificate.json", "posterior.npy"),
    *("test.json", "test_costs.npy", "bound.png", "bound.pdf", "rollout.gif", "metrics.json"),
)


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = PacBayesSettings.parse(composed)
    planner, certificate = _Planner(steps_folder, settings), settings.certificate
    seeds = {use: _plain(each) for use, each in settings.seeds_by_use.items()}
    policies = planner.trained_policies()
    # Shards have no digest, so what reads them also names the policies, to notice new ones.
    after = {"policies": [policies], "shards": planner.shards(policies, certificate, "certificate")}
    matrix = planner.add(MATRIX, {}, _SMALL, after=after, milestone=_milestone("costs.npy"))

    after = {"policies": [policies], "matrix": [matrix]}
    test_seeds = seeds.pop("test")
    read = {"delta": certificate.delta, "seeds": seeds, "robot": planner.robot}
    posterior = planner.add(
        POSTERIOR, read, _SMALL, after=after, milestone=_milestone("certificate.json")
    )

    after |= {"posterior": [posterior], "tests": planner.shards(policies, settings.test, "test")}
    after["untrained"] = planner.untrained_shards()
    read |= {"seeds": test_seeds}
    planner.add(
        VERDICT, read, _SMALL, files=planner.code, after=after, milestone=_milestone("test.json")
    )
    return Plan(settings, [], planner.own)


def _milestone(file: str) -> Milestone:
    """A certificate is of no use without its policies, and misleads beside other ones."""
    return Milestone(file, outdates=_FILES_IN_ORDER[_FILES_IN_ORDER.index(file) :])


def _existing(key: str, path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"Setting '{key}': there is no file {path}.")
    return path


def _plain(seeds: Seeds) -> dict[str, int]:
    return {"first_seed": seeds.first_seed, "environments": seeds.environments}


class _Planner(Planner):
    def __init__(self, steps_folder: Path, settings: PacBayesSettings) -> None:
        super().__init__(steps_folder, settings.site)
        self._settings, self.robot = settings, for_step(settings.robot)
        del self.robot["inputs"]  # Their content counts, and not their place.
        if model := BUILT_IN.get(name := settings.robot.name):  # Naming a default changes nothing.
            self.robot["arguments"] = for_step(model.parse(settings.robot.arguments))
        inputs = [_existing("robot.inputs", path) for path in settings.robot.inputs]
        self.code = {"modules": source_files({"robot.name": name}), "inputs": inputs}
        self._rollout_min = _ROLLOUT_S.get(name, max(_ROLLOUT_S.values())) / 60

    def trained_policies(self) -> Step:
        if not (given := self._settings.prior.given):
            return self._policies({}, {}, learnt=[self._prior()], files=[])
        for key in ("mu", "logvar"):
            seen = seeds_recorded_in(path := _existing(f"prior.given.{key}", getattr(given, key)))
            if seen and not (seen[0] in given.seeds and seen[-1] in given.seeds):
                raise InputError(
                    f"Setting 'prior.given' declares the seeds {given}, but {path} records others. "
                    f"Give first_seed: {seen.start}, environments: {len(seen)}."
                )
        return self._policies({}, {}, learnt=[], files=[given.mu, given.logvar])

    def _prior(self) -> Step:
        settings, prior = self._settings, self._settings.prior
        require_wandb(settings.site.wandb)
        read = {"seed": settings.seed, "robot": self.robot, "prior": for_step(prior)}
        chunks, rollouts = (
            math.ceil(prior.batch_size / prior.chunk_size),
            2 * prior.pairs * prior.batch_size,
        )
        needs = parallel_needs(
            settings.site, chunks, prior.iterations * rollouts * self._rollout_min
        )
        work = ParallelMap(
            driver="paddock.studies.pac_bayes.prior:learn_prior",
            make_worker="paddock.studies.pac_bayes.gradients:make_worker",
            tasks=chunks,
        )
        return self.add(
            PRIOR, read, needs, work, files=self.code, milestone=_milestone("prior.npz")
        )

    def _policies(
        self, read: dict[str, Any], fields: dict[str, Any], learnt: list[Step], files: list[Path]
    ) -> Step:
        count, seed = self._settings.certificate.policies, self._settings.seed
        read = {**read, "seed": seed, "robot": self.robot, "count": count}
        inputs: dict[str, Any] = {
            "files": {**self.code, "prior": files},
            "after": {"prior": learnt},
        }
        return self.add(POLICIES, read, _SMALL, **inputs, **fields)

    def untrained_shards(self) -> list[Step]:
        settings, certificate = self._settings, self._settings.certificate
        if (count := settings.untrained_environments) == 0:
            return []
        fields = {"is_intermediate": True, "label": "untrained"}
        policies = self._policies({"sigma": settings.prior.sigma}, fields, learnt=[], files=[])
        count = min(count or certificate.environments, certificate.environments)
        seeds = Seeds(first_seed=certificate.first_seed, environments=count)
        return self.shards(policies, seeds, "untrained")

    def shards(self, policies: Step, seeds: Seeds, label: str) -> list[Step]:
        settings, size = self._settings, self._settings.shard_size
        needs = Needs(
            memory_mb=1000 + 2000 * settings.robot.uses_torch,
            minutes=size * settings.certificate.policies * self._rollout_min,
            gpus=int(settings.robot.uses_torch and expects_gpus(settings.site)),
            disk_mb=1,
        )
        blocks = (seeds.seeds[first : first + size] for first in range(0, seeds.environments, size))
        return [
            self.add(
                SHARD,
                {
                    "robot": self.robot,
                    "seeds": {"first_seed": block[0], "environments": len(block)},
                },
                needs,
                files=self.code,
                after={"policies": [policies]},
                label=f"{label}, from seed {block[0]}",
                is_intermediate=True,
            )
            for block in blocks
        ]
