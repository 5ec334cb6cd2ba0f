import re
import shlex
from pathlib import Path

import pytest
import typer
from helpers import ROOT, make_repository, write_files_of
from snakemake.cli import get_argument_parser

import paddock
from paddock.cli.main import app
from paddock.config.compose import require_experiment
from paddock.config.settings import SiteSettings
from paddock.errors import InputError
from paddock.planning.targets import choices_from, plan_target
from paddock.report.studies import STUDIES

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# What a command may lack here, since only its reader has it: their data.
THE_READERS_OWN = r"/data/"
PUBLISHED = ("done", "metrics.json", "manifest.json", "index.html", "model_final.pth")


def test_every_kind_of_failure_names_a_test_that_exists():
    sources = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    tables = re.findall(r"\| Test \|\n.*\n((?:\|.*\n)+)", (ROOT / "docs/failures.md").read_text())
    rows = "".join(tables).splitlines()
    assert len(rows) > 15
    for row in rows:
        [name] = re.findall(r"`(test_\w+)` \|$", row)
        assert f"def {name}(" in sources


def test_every_site_setting_is_described():
    text = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    # All containers have the same keys, which are described once.
    keys = [
        re.sub(r"site.containers\.\w+\.", "", f"site.{key}") for key in SiteSettings.dotted_keys()
    ]
    assert [key for key in keys if f"`{key}`" not in text] == []


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors_in(target), f"{page.name}: {file}#{anchor}"
    assert all(f"docs/{page.name}" in PAGES[0].read_text() for page in PAGES[1:])


def test_the_public_names_are_those_that_are_described_and_typed():
    page = (ROOT / "docs/api.md").read_text().partition("## Stored formats")[0]
    first_cells = "".join(re.findall(r"^\| (`.*?) \|", page, re.MULTILINE))
    stub = Path(paddock.__file__).with_suffix(".pyi").read_text()
    typed = {name: module for module, name in re.findall(r"from (\S+) import (\w+) as", stub)}
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == paddock.__all__
    assert typed == {name: getattr(paddock, name).__module__ for name in paddock.__all__}
    for page in PAGES:
        assert not re.findall(r"from paddock\.\S+ import", page.read_text()), page.name


def commands_in(page):
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        for line in block.replace("\\\n", " ").splitlines():
            for command in line.split("&&"):
                words = shlex.split(command, comments=True)
                if words[:1] in (["snakemake"], ["paddock"]):
                    yield words


def plan_as_snakemake_would(words, imported):
    given = get_argument_parser().parse_args(words)
    assert (
        not given.profile
        or Path(
            given.profile[0] if isinstance(given.profile, list) else given.profile, "config.yaml"
        ).exists()
    )
    config = dict(each.split("=", 1) for each in given.config or [])
    _, name, file = Path(next(iter(given.targets), "results/paper/done")).parts
    # Those suites are planned by their own tests, and an imported experiment by its importer's.
    is_shipped_suite = name == "paper" and config.get("suite", "laptop") in (
        "laptop",
        "claims",
        "paper",
    )
    choices = choices_from(config)
    if not (is_shipped_suite or name in imported):
        plan = plan_target(name, choices, STUDIES)
        assert file in {*PUBLISHED, *(each.milestone.file for each in plan.own if each.milestone)}


def parse_as_paddock_would(words, imported):
    command = typer.main.get_command(app).commands[words[0]]
    given = command.make_context(words[0], words[1:]).params
    if words[0] == "import":  # Each importer's tests give it real files.
        imported.add(given["name"])
    elif given.get("name"):
        require_experiment(given["name"])


@pytest.mark.parametrize("page", [e for e in PAGES if any(commands_in(e))], ids=lambda e: e.name)
def test_every_command_is_understood_and_its_settings_are_valid(page, tmp_path, monkeypatch):
    """Other tests run the tutorials' commands, and the smoke suite's, to their end."""
    monkeypatch.chdir(make_repository(tmp_path, with_td3=True))
    write_files_of(page, tmp_path)
    imported = set()
    for program, *words in commands_in(page):
        try:
            check = plan_as_snakemake_would if program == "snakemake" else parse_as_paddock_would
            check(words, imported)
        except InputError as error:
            assert re.search(THE_READERS_OWN, str(error)), f"{shlex.join(words)}: {error}"
