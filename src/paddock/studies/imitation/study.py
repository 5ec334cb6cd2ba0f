"""The collection and imitation studies, and how their results are shown."""

from paddock.files import read_versioned
from paddock.studies.imitation import collection_plan, plan
from paddock.studies.imitation.kinds import episodes_folder
from paddock.studies.imitation.rates import NAMES, RECORDS_FILE, RECORDS_FORMAT, Rate, Records
from paddock.studies.presentation import (
    WORST_SHOWN,
    Failures,
    Interval,
    Presentation,
    Published,
    Results,
    Table,
    films_and_curves,
)
from paddock.studies.study import Metrics, Score, Study

_SOURCE = "DA-RB, Prakash et al. 2020", "https://github.com/autonomousvision/data_aggregation"
# In the training town and in the new one. All but cloning start from data with noise, as ours do.
_THEIR_RATES = {
    "cloning": (26, 17),
    "noise": (45, 23),
    "dart": (50, 26),
    "dagger": (53, 25),
    "darb": (62, 34),
    "darb_ensemble": (66, 36),
    "expert": (71, 41),
}


def present_collection(results: Results) -> Presentation:
    metrics, settings = results.metrics, results.settings
    counts = {
        "Episodes": "episodes",
        "Frames": "frames",
        "Episodes drawn again": "redraws",
        "Frames dropped": "dropped_frames",
    }
    dataset = Table(
        "dataset",
        "An expert's episode that fails is drawn again. A policy's is kept.",
        dict.fromkeys(counts, ",d"),
        [[metrics[key] for key in counts.values()]],
    )
    cameras, episodes = settings["dataset"]["cameras"], int(metrics["episodes"])
    failed = episodes - metrics.get("episodes_success", 0) + metrics["redraws"]
    return Presentation(
        f"It recorded {metrics['frames']:,} frames in {settings['collection']['mode']} mode, "
        f"from {metrics['hours']:.2g} hours of driving.",
        [dataset],
        {"contact_sheet.png": "Frames of some episodes, with the expert's controls."},
        Published(
            *_SOURCE,
            "The folders and fields are the same. The towns, the expert and the images are not.",
            [
                ("Hours of driving", "10", f"{metrics['hours']:.2g}"),
                ("Simulator", "CARLA 0.8.4", _simulator(results)),
                ("Images", "800x600", "{width_px}x{height_px}".format(**cameras)),
            ],
        ),
        Failures(int(failed), episodes + int(metrics["redraws"]), "drives"),
        {"Episodes": str(episodes_folder(results.step("inventory")))},
    )


def _simulator(results: Results) -> str:
    return "CARLA" if results.settings["simulator"] == "carla" else "embedded"


def present_imitation(results: Results) -> Presentation:
    drivers, metrics = (
        read_versioned(results.folder / RECORDS_FILE, RECORDS_FORMAT)["drivers"],
        results.metrics,
    )
    best = next(iter(drivers))
    return Presentation(
        _headline(drivers, metrics),
        [_success_rates(drivers, metrics), *_worst_drives(results, best, drivers[best])],
        {
            "success_rates.png": "Success after each round.",
            "contact_sheet.png": "Frames that the last round added.",
        },
        _published(results, drivers),
        Failures(int(metrics["drives_failed"]), int(metrics["drives"]), f"drives of {NAMES[best]}"),
        films_and_curves(results),
    )


def _headline(drivers: dict[str, Records], metrics: dict[str, float]) -> str:
    (name, best), *others = (
        (NAMES[each], Rate.of(records, condition="training"))
        for each, records in drivers.items()
        if f"{each}_frames" in metrics
    )
    told = f"{name} succeeds on {best.success_rate:.0f}% of the routes in the training town."
    if others:
        told += f" It was chosen as the best of {len(others) + 1} on other routes."
    if close := [each for each, rate in others if rate.high >= best.low]:
        told += f" Its interval overlaps that of {', '.join(close)}."
    return told


def _conditions(records: Records) -> list[str]:
    return list(dict.fromkeys(each["condition"] for each in records))


def _success_rates(drivers: dict[str, Records], metrics: dict[str, float]) -> Table:
    cells = list(dict.fromkeys((each["condition"], each["density"]) for each in drivers["expert"]))
    titles = [", ".join(cell).replace("_", " ").capitalize() for cell in cells]

    def rates(records: Records) -> list[Interval]:
        found = (Rate.of(records, condition=place, density=density) for place, density in cells)
        return [Interval(rate.success_rate, rate.low, rate.high) for rate in found]

    return Table(
        "success_rates",
        "Success in percent, by conditions and traffic, with Wilson's 95% intervals.",
        {"Driver": "", "Frames used": ",d", **dict.fromkeys(titles, ".0f")},
        [[NAMES[name], metrics.get(f"{name}_frames"), *rates(drivers[name])] for name in drivers],
    )


def _worst_drives(results: Results, name: str, records: Records) -> list[Table]:
    failed = [(at, each) for at, each in enumerate(records) if not each["success"]]
    rows = [
        [at, each["town"], each["density"], each["outcome"].replace("_", " "), each["passed_m"]]
        for at, each in sorted(failed, key=lambda pair: pair[1]["passed_m"])[:WORST_SHOWN]
    ]
    caption = (
        f"The drives in which {NAMES[name]} failed soonest. For a video: paddock play "
        f"{results.folder.name} --route N"
    )
    columns = {"Route": "d", "Town": "", "Traffic": "", "Outcome": "", "Metres driven": ",d"}
    return [Table("worst_drives", caption, columns, rows)] if rows else []


def _published(results: Results, drivers: dict[str, Records]) -> Published:
    settings, driven = results.settings, _conditions(drivers["expert"])

    def ours(name: str) -> str:
        return " / ".join(
            f"{Rate.of(drivers[name], condition=each).success_rate:.0f}" if each in driven else "-"
            for each in ("training", "new_town")
        )

    return Published(
        *_SOURCE,
        "Success is in percent, in the training town / the new one. The rates cannot be compared, "
        "as the towns, the routes and the expert differ. At most the ranking can.",
        [
            *(
                (NAMES[name], f"{known} / {new}", ours(name))
                for name, (known, new) in _THEIR_RATES.items()
                if name in drivers
            ),
            ("Simulator", "CARLA 0.8.4", _simulator(results)),
            ("Traffic", "dense", ", ".join(settings["evaluation"]["densities"])),
            (
                "Network",
                "resnet34, on 200x88",
                "{backbone}, on {width_px}x{height_px}".format(**settings["network"]),
            ),
            ("Rounds", "3", str(settings["rounds"]["count"])),
        ],
    )


COLLECTION = Study("Data collection", collection_plan.plan, present=present_collection)
IMITATION = Study(
    "Imitation",
    plan.plan,
    Score("success_rate"),
    present_imitation,
    player="paddock.studies.imitation.player:play",
    metrics=Metrics(
        ["success_rate", "*success_rate*", "*_validation_rate"],
        ["drives_failed"],
        ["drives", "*_frames"],
    ),
    test_keys=("evaluation", "simulator", "collection.town", "dataset.radius_m"),
)
