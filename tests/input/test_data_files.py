"""Maps, routes, datasets and matrices: round trips, and what is too large or would be misread."""

import gzip
import io
import shutil
import struct
import zipfile
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from small_datasets import write_original
from xodr import lane, road, section, write_town

from paddock.driving.maps import xml_files
from paddock.driving.maps.reader import read_town
from paddock.driving.routes.files import POSITION, Route, read_routes, write_routes
from paddock.errors import InputError
from paddock.studies.imitation.dataset import Episode
from paddock.studies.pac_bayes.arrays import read_costs, save_hashed, seeds_recorded_in

tenths = st.integers(-9999, 9999).map(lambda each: each / 10)
rows = st.tuples(tenths, tenths, tenths, tenths, st.integers(1, 6))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@given(st.text("aé<&\"'", min_size=1), st.lists(rows, min_size=2, max_size=4))
def test_routes_are_read_as_they_were_written(folder, name, points):
    write_routes(folder / "a.xml.gz", [Route(name, name, np.array(points, POSITION))])
    [route] = read_routes(folder / "a.xml.gz")
    assert (route.id, route.town, route.positions.tolist()) == (name, name, points)


@given(st.integers(5, 50), tenths, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_a_road_has_its_length_and_place_in_any_encoding(folder, length_m, x, encoding):
    path = write_town(folder, road(length_m, x=x))
    path.write_text(path.read_text(), encoding, newline="\r\n")
    town, facts = read_town(path)
    assert facts.driving_lane_length_m == 2 * length_m
    assert town.points["x"].min() == pytest.approx(x, abs=0.01)


@given(
    arrays(
        st.sampled_from(["<f4", ">f8"]),
        array_shapes(min_dims=2, max_dims=2, max_side=3),
        elements=st.floats(0, 1, width=32),
    )
)
def test_a_matrix_is_read_as_it_was_saved(folder, costs):
    save_hashed(folder / "a.npy", costs.T)
    assert read_costs(folder / "a.npy").tolist() == costs.T.tolist()


@pytest.mark.parametrize(
    ("inside", "told"),
    [
        (road(lanes=section(lane(-1), lane(-1))), "two lanes with the id -1"),
        (road(shape='<arc curvature="0.1"/>', lanes=section(lane(-1, 900))), "times as long"),
        (road(inside='<elevationProfile><elevation s="0" d="1e29"/></elevationProfile>'), "origin"),
        ("".join(road(99_000, lanes=section(), id=n) for n in range(210)), "km of lanes"),
        ("<a b=\u201cc\u201d/>", "curly quote"),
        (f'<a b="{"c" * 10**5}"/>', "a tag, text or comment"),
        ("<a/>" * 1001, "children"),
    ],
    ids=range(7),
)
def test_a_map_that_would_stall_or_mislead_is_refused(tmp_path, monkeypatch, inside, told):
    monkeypatch.setattr(xml_files, "MAX_BYTES_PER_TAG", 50_000)
    monkeypatch.setattr(xml_files, "MAX_CHILDREN", 1000)
    with pytest.raises(InputError, match=rf"Mine\.xodr.*{told}"):
        read_town(write_town(tmp_path, inside))


def test_a_gzip_bomb_is_refused_long_before_the_limit_on_size(tmp_path):
    (path := tmp_path / "a.xml.gz").write_bytes(gzip.compress(b"<a/>" * 2**18) * 20)
    with pytest.raises(InputError, match="100 times its size"):
        list(read_routes(path))


def png(pixels, claimed_px=None):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    content = bytearray(file.getvalue())
    if claimed_px:
        content[16:24] = struct.pack(">II", claimed_px, claimed_px)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return content


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("CentralRGB_00000.png", png(np.zeros((2, 2), "u1"), claimed_px=9000), "pixels"),
        ("CentralRGB_00000.png", png(np.full((2, 2), 999, "u2")), "16-bit"),
        ("measurements_00000.json", b'{"steer": 0, "steer": 1}', "steer twice"),
        ("measurements_00000.json", b" " * 2**22 + b"{}", "larger than"),
    ],
    ids=range(4),
)
def test_a_packed_frame_that_would_stall_or_mislead_is_refused(tmp_path, name, content, told):
    plain = write_original(tmp_path, [2]) / "episode_00000"
    (plain / name).write_bytes(content)
    shutil.make_archive(plain, "zip", tmp_path, plain.name)
    episode = Episode(plain.with_suffix(".zip"))
    with pytest.raises(InputError, match=f"{name}.*{told}"):
        episode.measurements(0), episode.image(0)


def test_a_prior_whose_header_lies_is_refused(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**15,)}
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as npz, npz.open("first_seed.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match=r"a\.npz"):
        seeds_recorded_in(tmp_path / "a.npz")
