import gzip
import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.spatial import KDTree
from scipy.special import fresnel
from xodr import distance_to_line, lane, places, road, section, signal, write_town

from paddock.driving.maps import xml_files
from paddock.driving.maps.builtin import builtin_opendrive
from paddock.driving.maps.catalogue import find_town
from paddock.driving.maps.layouts import BUILTIN_TOWNS
from paddock.driving.maps.reader import read_town
from paddock.driving.maps.town import Signal, Surface, positions
from paddock.errors import InputError

CENTRED = '<laneOffset s="0" a="1.75"/>' + section(lane(-1))


def parabola_length(u):
    """Of v = 0.01 u^2."""
    return quad(lambda each: np.hypot(1, 0.02 * each), 0, u)[0]


def clothoid(s, rate=0.001):
    sin, cos = fresnel(s * np.sqrt(rate / np.pi))
    return np.sqrt(np.pi / rate) * complex(cos, sin)


def parabola(s):
    u = brentq(lambda each: parabola_length(each) - s, -1, 100)
    return complex(u, 0.01 * u**2)


LENGTH = parabola_length(50)
ZEROS = 'aU="0" cU="0" dU="0" aV="0" bV="0" dV="0"'


@pytest.mark.parametrize(
    ("shape", "exact"),
    [
        ("<line/>", complex),
        ('<arc curvature="0.05"/>', lambda s: 20j - 20j * np.exp(0.05j * s)),
        (f'<spiral curvStart="0" curvEnd="{0.001 * LENGTH}"/>', clothoid),
        (
            '<spiral curvStart="0.05" curvEnd="0.050000001"/>',
            lambda s: 20j - 20j * np.exp(0.05j * s),
        ),
        ('<poly3 a="0" b="0" c="0.01" d="0"/>', parabola),
        (f'<paramPoly3 {ZEROS} bU="50" cV="25" pRange="normalized"/>', parabola),
        (
            f'<paramPoly3 {ZEROS} bU="{50 / LENGTH}" cV="{25 / LENGTH**2}" pRange="arcLength"/>',
            parabola,
        ),
    ],
)
def test_each_geometry_matches_its_closed_form(tmp_path, shape, exact):
    town, facts = read_town(write_town(tmp_path, road(LENGTH, shape, CENTRED, x=5, y=7, heading=1)))
    stations = np.linspace(0, LENGTH, len(town.points))
    expected = [np.conj(5 + 7j + np.exp(1j) * exact(s)) for s in stations]
    np.testing.assert_allclose(places(town.points), expected, atol=0.005)
    assert facts.driving_lane_length_m == pytest.approx(LENGTH, abs=0.06)


def test_sections_elevation_and_limits_follow_the_lane(tmp_path):
    lanes = section(lane(-1, inside='<link><successor id="-2"/></link>')) + section(
        lane(-1, 0, "median"), lane(-2, inside='<speed sOffset="50" max="10"/>'), s=100
    )
    inside = """<type s="0"><speed max="25" unit="mph"/></type>
        <elevationProfile><elevation s="0" a="1" b="0.05"/></elevationProfile>"""
    town, _ = read_town(write_town(tmp_path, road(lanes=lanes, inside=inside)))
    points = town.points_of(0)
    assert town.lanes[0].length_m == pytest.approx(200)
    np.testing.assert_allclose(points["z"], 1 + 0.05 * points["x"], atol=1e-3)
    np.testing.assert_allclose(points["speed_limit_mps"][[10, 140, 160]], [11.176, 11.176, 10])


@pytest.mark.parametrize(("rule", "eastbound_y"), [("RHT", 1.75), ("LHT", -1.75)])
def test_traffic_keeps_to_its_side(tmp_path, rule, eastbound_y):
    town, _ = read_town(write_town(tmp_path, road(rule=rule)))
    np.testing.assert_allclose(town.points["y"], eastbound_y * town.points["cos"], atol=1e-4)


@pytest.mark.parametrize(
    ("code", "kind", "fact"),
    [
        ("1000001", Signal.LIGHT, "traffic_lights"),
        ("206", Signal.STOP, "stop_signs"),
        ("205", Signal.YIELD, "yield_signs"),
    ],
)
def test_a_signal_puts_a_stop_line_in_its_own_direction(tmp_path, code, kind, fact):
    town, facts = read_town(write_town(tmp_path, road(inside=signal(code, 80))))
    [guarded] = town.lanes[town.lanes["signal"] != Signal.NONE]
    start = town.points[guarded.first_point]
    assert (guarded.signal, getattr(facts, fact)) == (kind, 1)
    assert (start.x, start.cos) == pytest.approx((80, 1), abs=0.3)


@pytest.mark.parametrize(
    "sign",
    [
        signal("274", 80, more='value="72" unit="km/h"'),
        '<objects><object name="Speed_72" s="80" t="-5" orientation="-"/></objects>',
    ],
)
def test_a_speed_sign_holds_from_where_it_stands(tmp_path, sign):
    points = read_town(write_town(tmp_path, road(inside=sign)))[0].points
    signed = points[np.isclose(points["speed_limit_mps"], 20)]
    assert (signed["x"].min(), signed["x"].max()) == pytest.approx((80, 200), abs=1.1)
    assert (signed["cos"] > 0).all()


def test_memory_follows_road_length_and_not_area(tmp_path):
    def peak(apart_m):
        path = write_town(tmp_path, road(), road(x=apart_m, y=apart_m, id=2))
        tracemalloc.start()
        read_town(path)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    assert peak(50) * 1.2 > peak(15_000)


def test_a_file_reads_the_same_however_it_was_saved(tmp_path):
    text = write_town(tmp_path, road(name="Straße")).read_text()
    expected = positions(read_town(tmp_path / "Mine.xodr")[0].points)
    for name, content in {
        "a.xodr.gz": gzip.compress(text.encode()),
        "b.xodr": text.replace("\n", "\r\n").encode("utf-8-sig"),
        "c.xodr": text.encode("utf-16"),
        "d.xodr": text.replace("<OpenDRIVE>", '<OpenDRIVE xmlns="urn:x">').encode(),
    }.items():
        (tmp_path / name).write_bytes(content)
        np.testing.assert_array_equal(positions(read_town(tmp_path / name)[0].points), expected)


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("", "truncated"),
        ("<routes/>", "<OpenDRIVE> was expected"),
        ("<OpenDRIVE/>", "no lane"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><OpenDRIVE>&b;</OpenDRIVE>', "entities"),
        ("<OpenDRIVE>" + "<a>" * 100, "nested deeper"),
        (f"<OpenDRIVE>{road(x='1,5')}</OpenDRIVE>", 'road 1: <geometry> has x="1,5"'),
        (f"<OpenDRIVE>{road(1e9)}</OpenDRIVE>", "The limit is"),
        (f"<OpenDRIVE>{road(x=5e6)}</OpenDRIVE>", "local coordinates"),
        (f"<OpenDRIVE>{road(shape='<spline/>')}</OpenDRIVE>", "holds no line"),
    ],
)
def test_a_bad_map_is_named_with_its_cause(tmp_path, content, told):
    (tmp_path / "Bad.xodr").write_text(content)
    with pytest.raises(InputError, match=rf"Bad\.xodr.*{re.escape(told)}"):
        read_town(tmp_path / "Bad.xodr")


@given(share=st.floats(0, 0.99), zipped=st.booleans())
def test_a_map_cut_anywhere_is_refused(tmp_path_factory, share, zipped):
    content = f"<OpenDRIVE>{road()}{road(id=2, y=50)}</OpenDRIVE>".encode()
    content = gzip.compress(content) if zipped else content
    path = tmp_path_factory.getbasetemp() / ("Cut.xodr.gz" if zipped else "Cut.xodr")
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match="truncated"):
        read_town(path)


def test_a_gzip_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(xml_files, "MAX_BYTES", 1000)
    (tmp_path / "Big.xodr.gz").write_bytes(gzip.compress(b"<OpenDRIVE>" + b" " * 2000))
    with pytest.raises(InputError, match="more than"):
        read_town(tmp_path / "Big.xodr.gz")


def test_a_carla_install_has_towns_by_number_or_name(tmp_path):
    maps = tmp_path / "CarlaUE4/Content/Carla/Maps"
    for file in (
        "OpenDrive/Town01",
        "OpenDrive/Town01_Opt",
        "OpenDrive/Town10HD",
        "Town12/OpenDrive/Town12",
    ):
        (maps / file).parent.mkdir(parents=True, exist_ok=True)
        (maps / f"{file}.xodr").touch()
    typed = ["1", "town01", "Town01_Opt", "10", "10HD", "12", "alder"]
    meant = ["Town01", "Town01", "Town01_Opt", "Town10HD", "Town10HD", "Town12", "Alder"]
    assert [find_town(each, tmp_path)[0] for each in typed] == meant
    with pytest.raises(InputError, match=r"Unknown town 'Aldre'\. Did you mean 'Alder'"):
        find_town("Aldre", tmp_path)


def assert_agrees_with_carla(town, opendrive):
    carla = pytest.importorskip("carla", reason="the carla client has no wheel for this platform")
    waypoints = carla.Map("oracle", opendrive).generate_waypoints(3.0)
    driving = np.flatnonzero(town.points["surface"] == Surface.DRIVING)
    tree = KDTree(positions(town.points[driving]))
    lines = [places(town.points_of(index)) for index in range(len(town.lanes))]
    assert len(waypoints) > 500
    for waypoint in waypoints:
        at = waypoint.transform.location
        near = set(town.points["lane"][driving[tree.query_ball_point([at.x, at.y, at.z], 0.7)]])
        assert min(distance_to_line(complex(at.x, at.y), lines[each]) for each in near) < 0.05


@pytest.mark.parametrize("name", BUILTIN_TOWNS)
def test_built_in_towns_have_a_bit_of_everything(tmp_path, name):
    (path := tmp_path / "town.xodr").write_bytes(builtin_opendrive(name))
    town, facts = read_town(path)
    driving = town.lanes[town.points["surface"][town.lanes["first_point"]] == Surface.DRIVING]
    assert facts.traffic_lights > 0 and facts.stop_signs > 0
    assert driving["successor_count"].min() >= 1
    assert town.points["change_left"].any()
    assert town.points["pace_mps"][town.points["surface"] == Surface.DRIVING].min() > 2.5
    assert {3, 4} <= {
        len({round(np.angle(complex(p.cos, p.sin)), 1) for p in town.points[lanes["first_point"]]})
        for lanes in (driving[driving["junction"] == each] for each in range(facts.junctions))
    }
    if name == "Birch":
        assert_agrees_with_carla(town, path.read_text())


@pytest.mark.parametrize(
    ("name", "junctions", "lights", "governed"),
    [
        ("Town01", 12, 36, 72),
        ("Town02", 8, 24, 48),
        ("Town03", 34, 0, 0),
        ("Town04", 27, 43, 121),
        ("Town06", 23, 19, 82),
    ],
)
def test_carla_towns_match_the_official_reader(real_data, name, junctions, lights, governed):
    path = real_data / "towns" / f"{name}.xodr.gz"
    town, facts = read_town(path)
    assert (facts.junctions, facts.traffic_lights) == (junctions, lights)
    assert (town.lanes["signal"] == Signal.LIGHT).sum() == governed
    assert_agrees_with_carla(town, gzip.decompress(path.read_bytes()).decode())


def junction_between_roads(first_inside, second_inside=""):
    """Road 1, then 20 m of junction, then road 3; one lane each way."""
    both_ways = section(
        *(
            lane(each, inside=f'<link><predecessor id="{each}"/><successor id="{each}"/></link>')
            for each in (1, -1)
        )
    )
    links = """<link><predecessor elementType="road" elementId="1" contactPoint="end"/>
        <successor elementType="road" elementId="3" contactPoint="start"/></link>"""
    return (
        road(inside=first_inside),
        road(20, lanes=both_ways, inside=links, x=200, id=2, junction=7),
        road(inside=second_inside, x=220, id=3),
        '<junction id="7"><connection id="0" type="virtual"/></junction>',
    )


@pytest.mark.parametrize("orientation", ["+", "none"])
def test_a_light_valid_for_both_sides_guards_only_the_way_in(tmp_path, orientation):
    light = f"""<signals><signal id="1" type="1000001" s="196" orientation="{orientation}">
        <validity fromLane="-1" toLane="1"/></signal></signals>"""
    town, _ = read_town(write_town(tmp_path, *junction_between_roads(light)))
    [guarded] = town.lanes[town.lanes["signal"] != Signal.NONE]
    assert (guarded.junction, town.points[guarded.first_point].x) == (0, 200)


def test_signs_may_share_an_id_and_a_limit_ends_after_the_junction(tmp_path):
    slow, stop = signal("274", 100, 1, 'value="10"'), signal("206", 100, 1)
    town, _ = read_town(write_town(tmp_path, *junction_between_roads(slow, stop)))
    eastbound = np.sort(town.points[town.points["cos"] > 0], order="x")
    limits_kmh = np.interp([50, 150, 210, 250], eastbound["x"], eastbound["speed_limit_mps"]) * 3.6
    assert limits_kmh == pytest.approx([50, 10, 10, 50])
    assert (town.lanes["signal"] == Signal.STOP).sum() == 1
