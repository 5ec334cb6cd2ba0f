"""The driving study, and how its results are shown."""

from paddock.driving.settings import TaskSettings
from paddock.studies.driving.plan import plan
from paddock.studies.presentation import (
    Failures,
    Presentation,
    Published,
    Results,
    Table,
    ancestry,
    films_and_curves,
)
from paddock.studies.study import Score, Study

_DRIVERS = {"Policy": "", "Expert": "expert_", "Blind follower": "blind_"}
_SCORES = ("driving_score", "route_completion", "infraction_penalty")


def present(results: Results) -> Presentation:
    metrics, routes = results.metrics, int(results.metrics["routes"])
    scores = Table(
        "scores",
        f"Means over {routes} routes. The expert and the blind follower drive by rules.",
        {"Driver": "", "Driving score": ".1f", "Route completion": ".1f", "Penalty": ".2f"},
        [[name, *(metrics[prefix + key] for key in _SCORES)] for name, prefix in _DRIVERS.items()],
    )
    return Presentation(
        f"The policy's driving score is {metrics['driving_score']:.1f}, beside "
        f"{metrics['expert_driving_score']:.1f} for the expert.{ancestry(metrics)}",
        [scores],
        {
            "drive.gif": "The policy, in orange, on the first route, however it went.",
            "learning_curve.png": "Return in training, and how its episodes ended.",
            "validation_curve.png": "The driving score on the validation routes, during training.",
        },
        _published(results),
        Failures(int(metrics["routes_failed"]), routes, "routes"),
        films_and_curves(results),
    )


def _published(results: Results) -> Published:
    settings, metrics = results.settings, results.metrics
    in_carla = (settings["evaluation"]["simulator"] or settings["simulator"]) == "carla"
    seen = {"vector": "a vector of numbers", "birds_eye": "a bird's-eye view"}
    observation = TaskSettings.parse(settings["task"]).observation.name
    samples = metrics.get("cumulative_samples", metrics.get("training_samples"))
    name = settings["algo"]["name"]
    return Published(
        "CaRL v1.1, Jaeger et al. 2025",
        "https://github.com/autonomousvision/CaRL",
        "The scores cannot be compared: the routes, the traffic and the scenarios differ"
        + ("." if in_carla else ", and paddock's own simulator is far simpler than CARLA."),
        [
            ("Driving score", "73", f"{metrics['driving_score']:.1f}"),
            ("Route completion", "83", f"{metrics['route_completion']:.1f}"),
            ("Simulator", "CARLA", "CARLA" if in_carla else "embedded"),
            (
                "Routes",
                "longest6 v2: 36 of 1 to 2 km, with scenarios, in the training towns",
                f"{metrics['routes']} of {metrics['route_length_m']:,.0f} m, "
                f"with {metrics['scenarios'] or 'no'} scenarios",
            ),
            ("Observation", seen["birds_eye"], seen.get(observation, observation)),
            (
                "Training",
                "PPO, 300,000,000 samples",
                f"{name if ':' in name else name.upper()}, {samples:,} samples"
                if samples
                else "none",
            ),
        ],
    )


STUDY = Study(
    "Driving",
    plan,
    Score("driving_score"),
    present,
    curve=("samples", "episode/return"),
    player="paddock.studies.driving.player:play",
)
