"""How `paddock play` finds a study's player."""

import pytest

from paddock.cli.play import play
from paddock.config.factories import resolve
from paddock.errors import InputError
from paddock.files import write_versioned
from paddock.report.studies import STUDIES
from paddock.studies.playing import Request


@pytest.mark.parametrize("study", [key for key, each in STUDIES.items() if each.player])
def test_each_player_refuses_an_option_that_is_not_its_own(study):
    request = Request("Mine", [], "expert", "000-001", None, 1)
    with pytest.raises(InputError, match=r"Mine has no .* Leave out --"):
        next(resolve(STUDIES[study].player)(request))


@pytest.mark.parametrize(
    ("study", "told"),
    [
        ("sweep", "Name one of its runs: A, B"),
        ("suite", "Name one of its runs: A, B"),
        ("collection", "the collection study has no player"),
    ],
)
def test_what_cannot_be_filmed_says_why(tmp_path, monkeypatch, study, told):
    monkeypatch.chdir(tmp_path)
    manifest = {"settings": {"study": study}, "members": {"A": "", "B": ""}}
    write_versioned(tmp_path / "results/Mine/manifest.json", 1, manifest)
    with pytest.raises(InputError, match=told):
        play("Mine")
