"""The steps of a collection: routes, collectors that share the episodes, and an inventory."""

import functools
import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from paddock.config.keying import for_step
from paddock.driving.carla.server import SERVE_IN_TURN, require_carla
from paddock.driving.routes.plan import plan_routes
from paddock.driving.settings import RouteSettings
from paddock.files import hash_file
from paddock.store.needs import Needs, expects_gpus
from paddock.store.plans import Kind, Plan, Planner
from paddock.store.sources import Source, find_model
from paddock.store.steps import Dataset, Details, Step
from paddock.studies.driving.plan import CARLA_MB, CARLA_STEP_S, NOT_REPEATABLE
from paddock.studies.imitation.kinds import COLLECT, INVENTORY, Collecting
from paddock.studies.imitation.layout import episode_path
from paddock.studies.imitation.settings import (
    CameraStudySettings,
    CollectionSettings,
    DatasetSettings,
    Mode,
)
from paddock.studies.imitation.writer import require_recipe

# For a slow driver on one slow core. A real camera's PNG is far larger than an embedded one's.
STEPS_PER_M = 3
_STEP_S, _PIXEL_S = 5e-4, 2.2e-7
_POLICY_S = {"small": 5e-4, "resnet34": 0.05}
_BYTES_PER_PIXEL = {"embedded": 0.3, "carla": 2.0}
_MEASUREMENTS_BYTES = 12_000


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = CollectionSettings.parse(composed)
    wanted, planner = settings.collection, CollectionPlanner(steps_folder, settings)
    numbers = range(wanted.first_episode, wanted.first_episode + wanted.episodes)
    policy = find_model("collection.policy", "policy", wanted.policy, steps_folder.parent)
    planner.collect(wanted.mode, settings.dataset, numbers, policy, settings.site.data_path)
    return planner.plan()


class CollectionPlanner(Planner):
    _backbone = "resnet34"
    """Of the policy that drives. A given file is taken to hold the larger."""

    def __init__(self, steps_folder: Path, settings: CameraStudySettings) -> None:
        self._settings = settings
        self._shared: dict[Path, Step] = {}
        site, self._in_carla = settings.site, settings.simulator == "carla"
        if self._in_carla:
            require_carla(site, servers=1)
        rendering = site.carla.model_copy(update={"render": True})
        self._site = site.model_copy(update={"carla": rendering})
        super().__init__(steps_folder, self._site)
        self._routes = self.routes(
            "collection.town", settings.collection.town, settings.dataset.routes
        )

    def plan(self) -> Plan:
        return Plan(self._settings, list(self._shared.values()), self.own)

    def routes(self, key: str, town: str, routes: RouteSettings) -> Step:
        downloads, [step] = plan_routes(key, [town], routes, self._site)
        self._shared |= {each.folder: each for each in [*downloads, step]}
        return step

    def add_driving(
        self,
        kind: Kind[Details],
        settings: Mapping[str, Any],
        steps: float,
        details: Callable[..., Details],
        disk_mb: float = 100,
        **inputs: Any,
    ) -> Step:
        """For a job that takes a simulator through about so many `steps`."""
        cameras, site = self._settings.dataset.cameras, self._site
        has_policy = bool(inputs["after"].get("policy") or inputs.get("files"))
        has_server = self._in_carla and not site.carla.addresses
        pixels = len(cameras.names) * cameras.width_px * cameras.height_px
        policy_s = _POLICY_S[self._backbone]
        step_s = _STEP_S + pixels * _PIXEL_S + has_policy * policy_s + self._in_carla * CARLA_STEP_S
        policy_has_gpu = has_policy and expects_gpus(site)
        needs = Needs(
            memory_mb=900 + 700 * has_policy + 3000 * policy_has_gpu + CARLA_MB * has_server,
            minutes=steps * step_s / 60,
            cores=1 + has_server,
            gpus=int(has_server or policy_has_gpu),
            disk_mb=disk_mb,
        )
        if self._in_carla:
            inputs |= {"server": SERVE_IN_TURN, "not_repeatable": NOT_REPEATABLE}
        known = details(uses_gpu=has_server or has_policy)
        return self.add(kind, {**settings, **self._simulator()}, needs, known, **inputs)

    def _simulator(self) -> dict[str, Any]:
        ticks = self._settings.carla.ticks_per_step
        return {"carla": {"ticks_per_step": ticks}} if self._in_carla else {}

    def _batch_size(self) -> dict[str, Any]:
        """For a step in which a policy drives. A CARLA server has only one world."""
        return {} if self._in_carla else for_step(self._settings.collection, include={"batch_size"})

    def collect(
        self,
        mode: Mode,
        dataset: DatasetSettings,
        numbers: range,
        policy: Source,
        folder: Path | None = None,
        **fields: Any,
    ) -> Step:
        """Returns the inventory. Without a `folder`, the episodes get one named by their recipe."""
        if mode != "expert":
            dataset = dataset.without_noise()
        # The routes count by their content, through their step.
        described = for_step(dataset, exclude={"routes"})
        recipe = {"seed": self._settings.seed, "mode": mode, "dataset": described}
        recipe |= self._simulator() | (self._batch_size() if mode != "expert" else {})
        inputs: dict[str, Any] = {
            "files": policy.files,
            "after": {"routes": [self._routes], "policy": [], **policy.after},
        }
        home = self.store if folder else self._site.data_path or self.store
        whole = Step.plan(
            home / mode, recipe, kind="dataset", has_job=False, site=self._site, **inputs
        )
        self._shared.setdefault(whole.folder, whole)
        if folder and any(folder.glob("episode_*")):  # Finished steps would take them for theirs.
            known = whole.settings | {"routes": self._routes.folder.name}
            known |= {role: hash_file(path) for role, [path] in policy.files.items()}
            require_recipe(folder, known, unknown=["code_revision", *policy.after])

        def share(part: range) -> tuple[dict[str, Any], dict[str, Any]]:
            paths = (episode_path(Path(), each, packed=self._site.pack_episodes) for each in part)
            episodes = Dataset(whole.folder, tuple(map(str, paths)), folder)
            return {**recipe, "episodes": [part.start, part.stop]}, {
                "dataset": episodes,
                **inputs,
                **fields,
            }

        collectors, count = [], min(self._site.collectors, len(numbers))
        ends = [len(numbers) * index // count for index in range(count + 1)]
        for index, (first, stop) in enumerate(itertools.pairwise(ends)):
            read, own = share(numbers[first:stop])
            redraws = self._settings.collection.redraws
            details = functools.partial(Collecting, collector=index, redraws=redraws)
            steps = (stop - first) * STEPS_PER_M * dataset.routes.length_m
            disk_mb = steps / dataset.record_every * self._frame_bytes() / 2**20
            collectors.append(
                self.add_driving(COLLECT, read, steps, details, disk_mb, fills_dataset=True, **own)
            )

        # It only waits for them. Were they among its inputs, their number would change its key.
        read, own = share(numbers)
        needs = Needs(memory_mb=500, minutes=len(numbers) / 100)
        return self.add(INVENTORY, read, needs, wait_for=collectors, **own)

    def _frame_bytes(self) -> float:
        cameras = self._settings.dataset.cameras
        pixels = len(cameras.names) * cameras.width_px * cameras.height_px
        return _MEASUREMENTS_BYTES + pixels * _BYTES_PER_PIXEL[self._settings.simulator]
