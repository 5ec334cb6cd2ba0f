"""Experiment files and overrides, as people and their editors write them."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

from paddock.config.compose import compose, site_alone, to_yaml
from paddock.config.overrides import as_typed as as_a_sweep_types
from paddock.config.overrides import split_overrides
from paddock.config.settings import ExperimentSettings
from paddock.config.user_files import parse_yaml, read_yaml
from paddock.errors import InputError

SITE = "# @package _global_\nsite: {workers: 3, stop_timeout_s: 1e-3}  # Für später\n"
LAUGHS = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))
AWKWARD = ["${a}", "\\${a}", "1e3", "010", "1:30", "no", "2024-01-01", "\u201ca", "a\xa0", "\x85"]
texts = st.sampled_from(AWKWARD) | st.text("${}\\'\" \t\n\0\u2028:#=<-a1.eé", max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Kim's config")
    for group in ("experiment", "site"):
        (folder / group).mkdir()
    return folder


def composed(config, content, overrides=""):
    content = content.encode() if isinstance(content, str) else content
    (config / "experiment/Mine.yaml").write_bytes(content)
    return compose(config, "Mine", overrides)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_groups_file_may_come_from_windows(config, encoding):
    (config / "site/mine.yaml").write_bytes(SITE.replace("\n", "\r\n").encode(encoding))
    found = composed(config, "defaults: [site: mine]".encode(encoding))
    assert found == {"site": {"workers": 3, "stop_timeout_s": 0.001}}


def test_a_list_with_aliases_and_merges_is_read(tmp_path):
    (path := tmp_path / "a.yaml").write_text("- &a {b: 3e-4, c: 01}\n- {<<: *a, c: 2024-01-01}")
    assert read_yaml(path) == [{"b": 0.0003, "c": 1}, {"b": 0.0003, "c": "2024-01-01"}]


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("a: für".encode("cp1252"), "Save it as UTF-8"),
        ("a:\n\tb: 1", "line 2.*tabs with spaces"),
        ("a:\n\xa0\xa0b: 1", "line 2.*non-breaking space"),
        ("a: \u201cb\u201d", "curly quote"),
        ("a: 1\nb: 2\na: 3", "line 3.*key a twice"),
        ("account: 0123", "base 8"),
        ("time_limit_min: 12:00:00", "base 60"),
        ("a: !!bool b", "no bool"),
        ("", "is empty"),
        ("- a", "must hold `key: value`"),
        ("seed:1", "space after the colon"),
        ("#" * 300_000, "larger than 256 kB"),
        ("a: " + "[" * 40, "deeper than 32"),
        ("a: &a [*a]", "alias is inside"),
        (LAUGHS, "more than 10,000 values"),
        ("a: " + "${" * 600, "more than 500 interpolations"),
        ("defaults: [Mine]", "over and over"),
        ("# @package\na: 1", "not of the form"),
    ],
    ids=lambda each: ascii(each)[:24],
)
def test_a_bad_file_is_named_with_its_cause(config, content, told):
    with pytest.raises(InputError, match=rf"Mine\.yaml.*{told}"):
        composed(config, content)


@pytest.mark.parametrize("form", ["${%s}${%s}", "['${..%s}', '${oc.select:%s,1}']"])
def test_interpolations_that_double_are_refused(config, form):
    lines = ["a0: x", *(f"a{n + 1}: " + form % (f"a{n}", f"a{n}") for n in range(25))]
    assert "x" in composed(config, "\n".join(lines[:2]))["a1"]
    with pytest.raises(InputError, match="interpolations written out"):
        composed(config, "\n".join(lines))


def test_defaults_that_double_are_refused(config):
    for n in range(20):
        (config / f"experiment/d{n}.yaml").write_text(f"defaults: [d{n + 1}@a, d{n + 1}@b]")
    (config / "experiment/d20.yaml").write_text("a: 1")
    with pytest.raises(InputError, match=r"d20\.yaml over and over"):
        compose(config, "d0")


def test_defaults_may_include_a_file_in_30_places(config):
    (config / "experiment/part.yaml").write_text("a: 1")
    assert len(composed(config, f"defaults: {[f'part@p{n}' for n in range(30)]}")) == 30


@pytest.mark.parametrize("extension", [".yml", ".yaml.txt"])
def test_another_extension_is_not_passed_over(tmp_path, extension):
    for name in ("experiment/Mine", "site/local"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / f"{name}{extension}").write_text("workers: 3")
    with pytest.raises(InputError, match=f"Rename Mine{extension} to Mine.yaml"):
        compose(tmp_path, "Mine")
    with pytest.raises(InputError, match=f"Rename local{extension} to local.yaml"):
        site_alone("", tmp_path)


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("seed: yes", "'seed': it takes numbers"),
        ("site: {carla: {graphics_adapters: {a: no}}}", "it takes numbers"),
        ("site: {towns_folder: None}", "write null"),
        ("seed: 1,000", "as in 1000"),
        ("site: {workers: 1,000}", "write 1,000 as 1000"),
        ("site:", "'site' is empty"),
        ("site.workers: 2", "site: {workers: ...}"),
        ("site: {towns_folder: ~nobody9/towns}", "start it with ~/"),
    ],
)
def test_a_value_that_is_not_what_it_seems_is_refused(line, told):
    with pytest.raises(InputError, match=re.escape(told)):
        ExperimentSettings.parse({"study": "", **parse_yaml(line, "")})


@given(st.dictionaries(texts, values, max_size=3))
@example({each: each for each in AWKWARD})
def test_written_settings_are_read_back_to_the_letter(written):
    read = OmegaConf.create(parse_yaml(to_yaml(written), ""))
    assert OmegaConf.to_container(read, resolve=True) == written


quotable = st.text("a \t\"'[]{},=é", max_size=6)
arguments = st.recursive(
    st.integers() | quotable, lambda inner: st.lists(inner, max_size=3), max_leaves=4
)


def as_typed(value):
    if isinstance(value, list):
        return f"[{', '.join(map(as_typed, value))}]"
    return "'" + value.replace("'", "\\'") + "'" if isinstance(value, str) else str(value)


@settings(max_examples=4)
@given(st.lists(arguments, min_size=6, max_size=6))
@example([[[1, 2], [3, 4]], "it's a ]"])
def test_overrides_reach_the_settings_as_typed(config, typed):
    overrides = "  ".join(f"k{n}={as_typed(value)}" for n, value in enumerate(typed))
    assert list(composed(config, "", overrides).values()) == typed


@settings(max_examples=4)
@given(st.lists(arguments | st.floats(allow_nan=False), min_size=6, max_size=6))
@example(["a\\", 'a\\"b', "${x}", "true", "1e3", {"a": [None, False, 1e-05]}, "m:f", "~/é"])
def test_a_sweeps_values_reach_its_runs(config, varied):
    overrides = " ".join(f"k{n}={as_a_sweep_types(value)}" for n, value in enumerate(varied))
    assert list(composed(config, "", overrides).values()) == varied


@given(st.lists(arguments, max_size=4), st.sampled_from([" ", "\t", " \r\n", "\xa0"]))
def test_overrides_are_split_between_values_only(typed, space):
    overrides = [f"key={as_typed(value)}" for value in typed]
    assert split_overrides(space.join(overrides)) == overrides


@pytest.mark.parametrize(
    ("overrides", "told"),
    [
        ("a=1,000", "has a comma"),
        ("a=\u201cb\u201d", "curly"),
        ("a=" + "[" * 999, "nested"),
        ("a=[b", r"'a=\[b': no viable"),
        ("a=[1] a.b.c=1", "'b'.* not an int"),
    ],
    ids=range(5),
)
def test_a_bad_override_is_explained(config, overrides, told):
    with pytest.raises(InputError, match=told):
        composed(config, "a: 1", overrides)
