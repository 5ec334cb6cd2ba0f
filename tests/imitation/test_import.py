"""`paddock import multi_gpu_collection`."""

import pytest
from helpers import make_repository, paddock

from paddock.config.compose import compose
from paddock.errors import InputError
from paddock.importers.multi_gpu_collection import translate
from paddock.studies.imitation.settings import CollectionSettings


def test_every_flag_becomes_a_setting(tmp_path):
    repository = make_repository(tmp_path)
    flags = [
        "-ids",
        "012",
        "-n",
        "10",
        "-e",
        "20",
        "-g",
        "2",
        "-s",
        "400",
        "-pt",
        "out",
        "-ct",
        "carlasim/carla:0.8.4",
        "-t",
        "2",
    ]
    told = paddock("import", "multi_gpu_collection.py", "--name", "Mine", *flags, folder=repository)
    assert told.returncode == 0, told.stdout
    assert "carlasim/carla:0.9.16 replaces it" in told.stdout and "room for 6" in told.stdout
    settings = CollectionSettings.parse(compose(repository / "config", "Mine"))
    site, wanted = settings.site, settings.collection
    assert (site.gpus, site.collectors, site.simulators_per_gpu) == (("0", "1", "2"), 10, 2)
    assert (wanted.episodes, wanted.first_episode, wanted.town) == (200, 400, "Town02")
    assert (site.data_path, settings.simulator) == (repository / "out", "carla")
    assert site.containers.carla.image == "carlasim/carla:0.9.16"
    assert (settings.dataset.cameras.width_px, settings.dataset.cameras.pitch_deg) == (800, -15)


@pytest.mark.parametrize(("given", "ids"), [("10", [1, 0]), ("0,11", [0, 11]), ("11,", [11])])
def test_gpu_ids_go_by_character_or_by_comma(given, ids):
    site = translate(["-ids", given, "-pt", "x", "-ct", "mine:0.9.16"]).settings["site"]
    assert (site["gpus"], site["containers"]["carla"]["image"]) == (ids, "mine:0.9.16")


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("-ids 11 -pt x", "names a GPU twice"),
        ("-ids a -pt x", "Give digits"),
        ("-ids 0", "required: -pt"),
        ("-ids 0 -pt x -m dager", "invalid choice"),
        ("-ids 0 -pt x -n 0", "at least 1"),
        ("-ids 0 -pt x -d mine", r"no config/dataset/mine\.yaml"),
    ],
)
def test_bad_flags_are_refused(tmp_path, monkeypatch, flags, told):
    monkeypatch.chdir(make_repository(tmp_path))
    with pytest.raises(InputError, match=told):
        translate(flags.split())
