"""Collecting through CARLA's official client, from a server that drops and delays images."""

import itertools

import pytest
from carla_helpers import stand_in_overrides
from helpers import build, events, make_repository, processes_in, read

from paddock.driving.cameras.rig import Label
from paddock.studies.imitation.dataset import Dataset

SPOILT = (
    f"simulator=carla {stand_in_overrides('-spoil-images')} site.carla.image_timeout_s=0.1 "
    "dataset.vehicles=[0,0] dataset.walkers=[0,2]"
)


def test_images_are_matched_to_their_frames_though_some_are_late_or_lost(tmp_path):
    repository = make_repository(tmp_path / "my repository")
    results = repository / "results/COLLECT_smoke"
    small = "dataset.routes.length_m=25 dataset.record_every=1 dataset.weathers=[6]"
    build(repository, "COLLECT_smoke", f"{SPOILT} {small} collection.episodes=2 site.collectors=1")
    assert not events(results, "restarted") and not processes_in(repository)

    [data], gaps = results.glob("data/*"), 0
    for episode in Dataset(data):
        frames = [episode.measurements(index) for index in range(len(episode))]
        numbers = [int(each["frameNumber"]) for each in frames]
        for (index, number), camera in itertools.product(enumerate(numbers), episode.cameras):
            red, green, blue = episode.image(index, camera)[0, 0].tolist()
            assert red == Label.ROAD if "Semantic" in camera else 256 * green + blue == number
        assert {each % 10 for each in numbers} == set(range(10)) - {3, 7}
        assert len({100 * int(e["frameNumber"]) - e["gameTimestamp"] for e in frames}) == 1
        gaps += round(10 * episode.metadata["duration_s"]) - len(episode)
    metrics = read(results / "metrics.json")
    assert (metrics["episodes_success"], metrics["dropped_frames"]) == (2, gaps)
    [log] = (path.read_text() for path in results.glob("steps/collect-*/logs/carla-0.log"))
    assert "-nullrhi" not in log and "precipitation 100" in log
    assert log.count("destroy sensor") >= 2 * len(episode.cameras)


@pytest.mark.soak
def test_a_policy_drives_and_is_scored_in_carla(tmp_path):
    repository = make_repository(tmp_path)
    suite = "evaluation.densities=[empty] evaluation.routes.count=1 evaluation.routes.length_m=20"
    build(repository, "DARB_smoke", f"{SPOILT} {suite}")
    assert read(repository / "results/DARB_smoke/metrics.json")["expert_success_rate"] == 100
