"""The steps of a certificate: the prior, the cost matrix, the posterior and its test."""

import math
from pathlib import Path
from typing import Any

from paddock.algos.plan import require_wandb
from paddock.config.user_modules import source_files
from paddock.errors import InputError
from paddock.runtime.parallel.plan import parallel_context, parallel_needs
from paddock.store.needs import Needs, expects_gpus
from paddock.store.steps import Step
from paddock.studies.pac_bayes.arrays import seeds_recorded_in
from paddock.studies.pac_bayes.settings import BUILT_IN, PacBayesSettings, Seeds
from paddock.studies.study import Plan, Planner

# On one slow core. A user's robot is taken to be as dear as the dearest.
_ROLLOUT_S = {"quadrotor": 0.0013, "minitaur": 0.2, "biped": 0.0013}
_SMALL = Needs(memory_mb=1500)
_HIDDEN = {"is_intermediate": True}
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
    matrix = planner.add("matrix", {}, _SMALL, planner.stage("costs.npy"), after=after)

    after = {"policies": [policies], "matrix": [matrix]}
    test_seeds = seeds.pop("test")
    read = {"delta": certificate.delta, "seeds": seeds, "robot": planner.robot}
    posterior = planner.add(
        "posterior", read, _SMALL, planner.stage("certificate.json"), after=after
    )

    after |= {"posterior": [posterior], "tests": planner.shards(policies, settings.test, "test")}
    after["untrained"] = planner.untrained_shards()
    read |= {"seeds": test_seeds}
    planner.add(
        "verdict", read, _SMALL, planner.stage("test.json"), files=planner.code, after=after
    )
    return Plan(settings, [], planner.own)


def _existing(key: str, path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"Setting '{key}': there is no file {path}.")
    return path


def _plain(seeds: Seeds) -> dict[str, int]:
    return {"first_seed": seeds.first_seed, "environments": seeds.environments}


class _Planner(Planner):
    def __init__(self, steps_folder: Path, settings: PacBayesSettings) -> None:
        super().__init__(steps_folder, settings.site)
        self._settings, self.robot = settings, settings.robot.plain()
        del self.robot["inputs"]  # Their content counts, and not their place.
        if model := BUILT_IN.get(name := settings.robot.name):  # Naming a default changes nothing.
            self.robot["arguments"] = model.parse(settings.robot.arguments).plain()
        inputs = [_existing("robot.inputs", path) for path in settings.robot.inputs]
        self.code = {"modules": source_files({"robot.name": name}), "inputs": inputs}
        self._rollout_min = _ROLLOUT_S.get(name, max(_ROLLOUT_S.values())) / 60

    def stage(self, target: str) -> dict[str, Any]:
        """A certificate is of no use without its policies, and misleads beside other ones."""
        return {
            "milestone": target,
            "brings": [
                str(step.folder) for step in self.own if "is_intermediate" not in step.context
            ],
            "outdates": list(_FILES_IN_ORDER[_FILES_IN_ORDER.index(target) :]),
        }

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
        read = {"seed": settings.seed, "robot": self.robot, "prior": prior.plain()}
        chunks, rollouts = (
            math.ceil(prior.batch_size / prior.chunk_size),
            2 * prior.pairs * prior.batch_size,
        )
        needs = parallel_needs(
            settings.site, chunks, prior.iterations * rollouts * self._rollout_min
        )
        work = (
            "paddock.studies.pac_bayes.prior:learn_prior",
            "paddock.studies.pac_bayes.gradients:make_worker",
        )
        context = {**parallel_context(*work, chunks), **self.stage("prior.npz")}
        return self.add("prior", read, needs, context, files=self.code)

    def _policies(
        self, read: dict[str, Any], context: dict[str, Any], learnt: list[Step], files: list[Path]
    ) -> Step:
        count, seed = self._settings.certificate.policies, self._settings.seed
        read = {**read, "seed": seed, "robot": self.robot, "count": count}
        inputs = {"files": {**self.code, "prior": files}, "after": {"prior": learnt}}
        return self.add("policies", read, _SMALL, context, **inputs)

    def untrained_shards(self) -> list[Step]:
        settings, certificate = self._settings, self._settings.certificate
        if (count := settings.untrained_environments) == 0:
            return []
        context = {**_HIDDEN, "label": "untrained"}
        policies = self._policies({"sigma": settings.prior.sigma}, context, learnt=[], files=[])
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
        inputs = {"files": self.code, "after": {"policies": [policies]}}
        blocks = (seeds.seeds[first : first + size] for first in range(0, seeds.environments, size))
        return [
            self.add(
                "shard",
                {
                    "robot": self.robot,
                    "seeds": {"first_seed": block[0], "environments": len(block)},
                },
                needs,
                {**_HIDDEN, "label": f"{label}, from seed {block[0]}"},
                **inputs,
            )
            for block in blocks
        ]
