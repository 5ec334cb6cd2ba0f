"""The steps of an imitation experiment: in each round, collect, pick, train and score."""

from pathlib import Path
from typing import Any, NamedTuple

from paddock.algos.plan import require_wandb
from paddock.config.keying import for_step
from paddock.driving.cameras.settings import CameraSettings
from paddock.errors import InputError
from paddock.files import read_json
from paddock.store.needs import GPU_SPEED_UP, Needs, expects_gpus
from paddock.store.plans import Plan
from paddock.store.sources import Source
from paddock.store.steps import Milestone, Step
from paddock.studies.imitation.collection_plan import STEPS_PER_M, CollectionPlanner
from paddock.studies.imitation.dataset import Dataset
from paddock.studies.imitation.kinds import (
    BUFFER,
    COMPARE,
    IMITATE,
    LOADERS_FOR_A_GPU,
    NOCRASH,
    ROUND,
    SAMPLES,
    Decoding,
    Driving,
)
from paddock.studies.imitation.layout import METADATA
from paddock.studies.imitation.settings import EYE, ImitationSettings, Method, Mode, SuiteSettings

_MODES: dict[Method, Mode] = {
    "cloning": "expert",
    "noise": "expert",
    "dart": "dart",
    "dagger": "dagger",
    "darb": "dagger",
}
# To open an image, and to decode a pixel.
_IMAGE_S, _DECODING_S = 2e-3, 4e-8
# For a pixel of one sample, on one slow core.
_LEARNING_S = {"small": 2.5e-7, "resnet34": 1e-5}
_LEARNING_BYTES = {"small": 200, "resnet34": 1500}
_OPTICS = {"fov_deg": "fov", "width_px": "width", "height_px": "height"}
_SMALL = Needs(memory_mb=1000)


class Standing(NamedTuple):
    """Where a method stands after a round."""

    samples: list[Step]
    """Of every round so far."""
    buffer: Step
    policies: list[Step]
    """Of every round so far."""

    @property
    def policy(self) -> Step:
        return self.policies[-1]


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = ImitationSettings.parse(composed)
    planner = RoundPlanner(steps_folder, settings)
    standings: dict[Method, Standing] = {}
    rounds = []
    for number in range(settings.rounds.count + 1):
        after: dict[str, list[Step]] = {}
        for method in settings.methods:
            # All but plain cloning start from the same policy, as the paper's "+" methods do.
            way: Method = method if number or method == "cloning" else "noise"
            standing = standings[method] = planner.advance(way, number, standings.get(method))
            after[method] = [standing.buffer, standing.policy, planner.score([standing.policy])]
        read = {"round": number, "methods": list(settings.methods)}
        label, milestone = f"round {number}", Milestone(f"round_{number}.json")
        rounds.append(
            planner.add(ROUND, read, _SMALL, after=after, label=label, milestone=milestone)
        )
    references = {name: [planner.score(name)] for name in ("expert", "blind")}
    if len(standings) > 1:
        references["validation"] = [planner.validate(each.policy) for each in standings.values()]
    read = {}
    if ensembles := [each for each in settings.methods if each in settings.ensembles]:
        read["ensembles"] = ensembles
        references["ensembles"] = [planner.score(standings[each].policies) for each in ensembles]
    planner.add(COMPARE, read, _SMALL, after={"rounds": rounds, **references})
    return planner.plan()


class RoundPlanner(CollectionPlanner):
    _settings: ImitationSettings

    def __init__(self, steps_folder: Path, settings: ImitationSettings) -> None:
        require_wandb(settings.site.wandb)
        super().__init__(steps_folder, settings)
        self._backbone = settings.network.backbone

    def advance(self, method: Method, number: int, before: Standing | None) -> Standing:
        fields: dict[str, Any] = {"is_intermediate": True, "label": f"{method}, round {number}"}
        settings, samples = self._settings, self._samples(method, number, before, fields)
        read = {"seed": settings.seed, "round": number}
        read["frames"] = settings.rounds.frames if number else settings.training.frames
        if method == "darb":
            read |= for_step(settings.rounds, include={"critical", "threshold"})
        after = {"samples": [samples], "buffer": [before.buffer] if before else []}
        buffer = self.add(BUFFER, read, _SMALL, after=after, **fields)
        all_samples = [*before.samples, samples] if before else [samples]
        policy = self._training(all_samples, buffer, before, fields)
        return Standing(all_samples, buffer, [*(before.policies if before else ()), policy])

    def _samples(
        self, method: Method, number: int, before: Standing | None, fields: dict[str, Any]
    ) -> Step:
        settings, network, files, after = self._settings, self._settings.network, {}, {}
        cameras = [name for name in settings.dataset.cameras.names if name.endswith("RGB")]
        read = {"cameras": cameras, "size_px": [network.width_px, network.height_px]}
        numbers = self._episodes(_MODES[method], number)
        if settings.training.data and method == "noise" and not number:
            files["data"] = _episodes_in(settings.training.data)
            _require_cameras(settings.training.data, settings.dataset.cameras)
            numbers = range(len(files["data"]))
        else:
            dataset = settings.dataset.without_noise() if method == "cloning" else settings.dataset
            drivers = {"policy": [before.policy]} if before and _MODES[method] != "expert" else {}
            inventory = self.collect(
                _MODES[method], dataset, numbers, Source({}, drivers), **fields
            )
            read["episodes"], after = [numbers.start, numbers.stop], {"inventory": [inventory]}
        steps = len(numbers) * STEPS_PER_M * settings.dataset.routes.length_m
        images = len(cameras) * steps / settings.dataset.record_every
        disk_mb = images * network.width_px * network.height_px * 3 / 2**20
        cores = min(1 + int(images) // 100_000, 8)
        pixels = settings.dataset.cameras.width_px * settings.dataset.cameras.height_px
        decoding_min = images * (_IMAGE_S + pixels * _DECODING_S) / 60
        needs = Needs(1500, minutes=decoding_min, cores=cores, disk_mb=disk_mb)
        details = Decoding(given_data=settings.training.data if files else None)
        return self.add(SAMPLES, read, needs, details, files=files, after=after, **fields)

    def _episodes(self, mode: Mode, number: int) -> range:
        """In a round all methods start at one number, so they meet the same routes and traffic."""
        initial, rounds = self._settings.collection.episodes, self._settings.rounds
        if not number:
            return range(initial)
        first = initial + (number - 1) * rounds.episodes
        count = rounds.policy_episodes if mode == "dagger" else rounds.expert_episodes
        return range(first, first + count)

    def _training(
        self, samples: list[Step], buffer: Step, before: Standing | None, fields: dict[str, Any]
    ) -> Step:
        settings, network, files = self._settings, self._settings.network, {}
        training = for_step(settings.training, exclude={"frames", "data", "pretrained"})
        if before:
            training["steps"] = settings.rounds.steps
        elif pretrained := settings.training.pretrained:
            if not (pretrained.is_file() and pretrained.suffix == ".pth"):
                raise InputError(f"Setting 'training.pretrained': {pretrained} is no .pth file.")
            files["pretrained"] = [pretrained]
        read = {"seed": settings.seed, "network": for_step(network), "training": training}
        read["cameras"] = for_step(settings.dataset.cameras)
        on_gpu = expects_gpus(settings.site)
        pixels = training["batch_size"] * network.width_px * network.height_px
        step_s = pixels * _LEARNING_S[network.backbone]
        needs = Needs(
            memory_mb=1500
            + (5000 if on_gpu else pixels * _LEARNING_BYTES[network.backbone] / 2**20),
            minutes=training["steps"] * step_s / (GPU_SPEED_UP if on_gpu else 1) / 60,
            cores=1 + LOADERS_FOR_A_GPU if on_gpu else training["threads"],
            gpus=int(on_gpu),
        )
        after = {
            "samples": samples,
            "buffer": [buffer],
            "policy": [before.policy] if before else [],
        }
        return self.add(IMITATE, read, needs, files=files, after=after, **fields)

    def validate(self, policy: Step) -> Step:
        """On further routes of the training town, so that choosing a method flatters no score."""
        suite, of_data = self._settings.evaluation, self._settings.dataset.routes
        seed = max(suite.routes.seed, of_data.seed) + 1
        routes = suite.routes.model_copy(update={"file": None, "folder": None, "seed": seed})
        changes = {"routes": routes, "conditions": ("training",)}
        return self.score([policy], suite.model_copy(update=changes))

    def score(self, driver: list[Step] | str, suite: SuiteSettings | None = None) -> Step:
        """`driver` is the trainings whose policies are averaged, or a rule-based one's name."""
        settings, dataset = self._settings, self._settings.dataset
        suite = suite or settings.evaluation
        routes = [self.routes("collection.town", settings.collection.town, suite.routes)]
        if any("town" in each for each in suite.conditions):
            routes.append(self.routes("evaluation.new_town", suite.new_town, suite.routes))
            if routes[0].settings["town"] == routes[1].settings["town"]:
                raise InputError("Setting 'evaluation.new_town' is collection.town. Name another.")
        read = for_step(dataset, include={"weathers", "radius_m", "top_speed_kmh"})
        read["suite"] = for_step(suite, exclude={"routes", "new_town"})
        if isinstance(driver, str):
            read["driver"], label, after = driver, driver, {"routes": routes}
        else:
            read["cameras"] = for_step(dataset.cameras) | {"names": [EYE]}
            read |= self._batch_size()
            label = f"{driver[-1].label}{', ensemble' * (len(driver) > 1)}"
            after = {"routes": routes, "policy": driver}
        drives = len(suite.conditions) * len(suite.densities) * (suite.weathers_per_route or 7)
        steps = drives * suite.routes.count * STEPS_PER_M * suite.routes.length_m
        return self.add_driving(
            NOCRASH, read, steps, Driving, after=after, is_intermediate=True, label=label
        )


def _require_cameras(folder: Path, cameras: CameraSettings) -> None:
    """A policy is scored through `cameras`, so it must have learnt from their like."""
    about = read_json(path) if (path := folder / METADATA).exists() else {}
    recorded = {key: about[name] for key, name in _OPTICS.items() if name in about}
    recorded |= about.get("recipe", {}).get("dataset", {}).get("cameras", {})
    recorded.pop("names", None)
    if (theirs := cameras.model_copy(update=recorded)).optics != cameras.optics:
        keys = " ".join(f"dataset.cameras.{key}={getattr(theirs, key)}" for key in recorded)
        raise InputError(f"Setting 'training.data': {folder} is of another camera. Set {keys}")


def _episodes_in(folder: Path) -> list[Path]:
    try:
        return list(Dataset(folder).paths.values())
    except InputError as error:
        raise InputError(f"Setting 'training.data': {error}") from None
