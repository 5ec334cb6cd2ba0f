"""The step after the collectors: one digest, the counts, and a look at the frames."""

from collections import Counter

from paddock.files import hash_json, write_versioned
from paddock.store.steps import Result, Step
from paddock.studies.imitation.controls import Control, Direction
from paddock.studies.imitation.dataset import Dataset, Episode
from paddock.studies.imitation.kinds import episodes_folder
from paddock.studies.imitation.layout import DATASET_FORMAT
from paddock.studies.imitation.sheets import COLUMNS, SHEET_FILE, Tile, draw_sheet

_INDEX_FILE, _ROWS = "episodes.json", 8


def take_inventory(step: Step) -> Result:
    dataset, numbers = Dataset(episodes_folder(step)), range(*step.settings["episodes"])
    episodes = [{"episode": number, **dataset.episode(number).metadata} for number in numbers]
    write_versioned(step.folder / _INDEX_FILE, DATASET_FORMAT, {"episodes": episodes})
    shown = map(dataset.episode, numbers[:: max(len(numbers) // _ROWS, 1)][:_ROWS])
    rows = {_title(each): _tiles(each, row) for row, each in enumerate(shown)}
    draw_sheet(rows, step.folder / SHEET_FILE)

    outcomes = Counter(each["outcome"] for each in episodes)
    metrics = {
        "episodes": len(episodes),
        "frames": sum(each["frames"] for each in episodes),
        "hours": round(sum(each["duration_s"] for each in episodes) / 3600, 3),
        "redraws": sum(len(each["failed_draws"]) for each in episodes),
        "dropped_frames": sum(each["dropped_frames"] for each in episodes),
        **{f"episodes_{outcome}": count for outcome, count in sorted(outcomes.items())},
    }
    return Result(hash_json([e["digest"] for e in episodes]), metrics, [_INDEX_FILE, SHEET_FILE])


def _title(episode: Episode) -> str:
    told = "{town}, weather {weather}, {mode}, {outcome}".format(**episode.metadata)
    return f"{episode.path.stem}: {told}"


def _tiles(episode: Episode, row: int) -> list[Tile]:
    """Moments from start to end, through one camera after another."""
    tiles = []
    for column in range(COLUMNS if len(episode) else 0):
        frame = (2 * column + 1) * len(episode) // (2 * COLUMNS)
        camera = episode.cameras[(row * COLUMNS + column) % len(episode.cameras)]
        fields = episode.measurements(frame)
        told = Direction(fields["directions"]), fields["playerMeasurements"]["forwardSpeed"]
        expert = Control(*(fields[name] for name in Control._fields))
        tiles.append(Tile(episode.image(frame, camera), camera, *told, expert))
    return tiles
