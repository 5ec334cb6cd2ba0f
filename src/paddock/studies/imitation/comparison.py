"""Compare the methods after the last round: their records, a plot and a contact sheet."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from paddock.figures import new_figure, save_figure
from paddock.files import copy_file, hash_json, read_versioned, write_versioned
from paddock.seeds import stream
from paddock.store.steps import Result, Step
from paddock.studies.imitation.buffer import read_buffer
from paddock.studies.imitation.controls import Control, Direction
from paddock.studies.imitation.kinds import round_file
from paddock.studies.imitation.rates import (
    NAMES,
    RECORDS_FILE,
    RECORDS_FORMAT,
    Rate,
    Records,
    read_records,
)
from paddock.studies.imitation.samples import Samples
from paddock.studies.imitation.settings import EYE
from paddock.studies.imitation.sheets import COLUMNS, SHEET_FILE, Tile, draw_sheet

_REFERENCES = ("expert", "blind")
Round = dict[str, Any]


def compare(step: Step) -> Result:
    rounds = [
        read_versioned(round_file(each), RECORDS_FORMAT)["methods"]
        for each in step.earlier("rounds")
    ]
    last = step.earlier("rounds")[-1]
    methods, folder = last.settings["methods"], step.folder
    records = {name: read_records(last.after[name][2]) for name in methods}
    held_out = dict(zip(methods, map(read_records, step.after.get("validation", ())), strict=False))
    if held_out:
        methods = sorted(methods, key=lambda name: _merit(held_out[name]), reverse=True)
    records = {name: records[name] for name in methods}
    ensembles = zip(
        step.settings.get("ensembles", ()), step.after.get("ensembles", ()), strict=True
    )
    records |= {f"{name}_ensemble": read_records(suite) for name, suite in ensembles}
    records |= {name: read_records(step.after[name][0]) for name in _REFERENCES}
    frames = {name: sum(each[name]["frames_added"] for each in rounds) for name in methods}

    write_versioned(folder / RECORDS_FILE, RECORDS_FORMAT, {"drivers": records})
    plots = save_figure(_plot(rounds, records), folder, "success_rates")
    buffers = {name: last.earlier(name)[0] for name in methods}
    draw_sheet(dict(itertools.starmap(_newest_frames, buffers.items())), folder / SHEET_FILE)
    models = {"model_final.pth": methods[0], **{f"model_{name}.pth": name for name in methods}}
    for file, name in models.items():
        copy_file(last.after[name][1] / "model_final.pth", folder / file)

    conditions = dict.fromkeys(each["condition"] for each in records["expert"])
    by_prefix = {"": records[methods[0]], **{f"{name}_": each for name, each in records.items()}}
    metrics = {
        f"{prefix}success_rate{'' if condition == 'training' else f'_{condition}'}": Rate.of(
            own, condition=condition
        ).success_rate
        for prefix, own in by_prefix.items()
        for condition in conditions
    }
    metrics |= {
        f"{name}_round_{number}_success_rate": each[name]["training"]["success_rate"]
        for name in methods
        for number, each in enumerate(rounds)
    }
    best = records[methods[0]]
    metrics |= {"drives": len(best), "drives_failed": sum(not each["success"] for each in best)}
    metrics |= {f"{name}_frames": count for name, count in frames.items()}
    metrics |= {f"{k}_validation_rate": Rate.of(e).success_rate for k, e in held_out.items()}
    files = [*plots, SHEET_FILE, RECORDS_FILE, *models]
    return Result(hash_json(records), metrics, files)


def _merit(records: Records) -> tuple[float, int]:
    """Ties go to the method that has come further."""
    return Rate.of(records).success_rate, sum(each["passed_m"] for each in records)


def suite_of(comparison: Step, driver: str) -> Step:
    """The step that scored the `expert`, the `blind` follower or the best `policy`."""
    if driver in _REFERENCES:
        return comparison.earlier(driver)[0]
    best = next(iter(read_versioned(comparison.folder / RECORDS_FILE, RECORDS_FORMAT)["drivers"]))
    return comparison.earlier("rounds")[-1].earlier(best)[2]


def _plot(rounds: Sequence[Round], records: Mapping[str, Records]) -> Figure:
    conditions = list(dict.fromkeys(each["condition"] for each in records["expert"]))
    figure, panels = new_figure(2 + 4 * len(conditions), 4, len(conditions), share_y=True)
    for panel, condition in zip(panels, conditions, strict=True):
        for place, name in enumerate(rounds[0]):
            rates = [Rate(**each[name][condition]) for each in rounds]
            at = [
                number + 0.04 * (place - (len(rounds[0]) - 1) / 2) for number in range(len(rates))
            ]
            means, lows, highs, _ = zip(*rates, strict=True)
            [line] = panel.plot(at, means, "o-", label=NAMES[name])
            panel.vlines(at, lows, highs, line.get_color(), alpha=0.35)
        for name, style in zip(_REFERENCES, ("--", ":"), strict=True):
            rate = Rate.of(records[name], condition=condition).success_rate
            panel.axhline(rate, color="grey", linestyle=style, label=NAMES[name])
        panel.set(title=condition.replace("_", " "), xlabel="round", xticks=range(len(rounds)))
    panels[0].set(ylabel="success (%), with 95% intervals", ylim=(-2, 102))
    panels[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure


def _newest_frames(method: str, buffer: Step) -> tuple[str, list[Tile]]:
    """A row of the sheet, sampled uniformly from the frames that the last round added."""
    number, entries = buffer.settings["round"], read_buffer(buffer.folder)
    frames = stream(0, "sheet").permutation(entries["frame"][entries["round"] == number])[:COLUMNS]
    samples = Samples(buffer.after["samples"][0])
    images = samples.images[frames, samples.cameras.index(EYE)]
    return f"{NAMES[method]}: frames added in round {number}, with the expert's labels", [
        Tile(
            image, EYE, Direction(label["direction"]), label["speed_mps"], Control(*label["expert"])
        )
        for image, label in zip(images, samples.labels[frames], strict=True)
    ]
