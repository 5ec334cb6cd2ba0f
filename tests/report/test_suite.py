"""The smoke suite under real Snakemake, and the page that it ends in."""

import base64
import csv
import io
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest
from helpers import (
    BIN,
    build_suite,
    events,
    jobs_in_plan,
    make_repository,
    processes_in,
    read,
    run,
    suite_command,
)
from PIL import Image

from paddock.errors import InputError
from paddock.planning.forecast import forecast
from paddock.planning.targets import Choices, plan_target
from paddock.report.studies import STUDIES

NAMES = [
    f"{each}_smoke" for each in ("PPO", "PPO_scenarios", "COLLECT", "DARB", "EVO", "ES", "PAC")
]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], path.read_text()
        self.feed(self.text)

    def handle_starttag(self, tag, attributes):
        self.tags.append({"tag": tag, **dict(attributes)})

    def section(self, name):
        return self.text.partition(f'<section id="{name}">')[2].partition("</section>")[0]


def content_of(url):
    return base64.b64decode(re.fullmatch(r"data:[\w/-]+;base64,(.*)", url)[1])


def test_the_page_needs_no_other_file(smoke):
    page = Page(paper := smoke[0] / "results/paper/index.html")
    assert not {"script", "link", "iframe"} & {each["tag"] for each in page.tags}
    pictures = [Image.open(io.BytesIO(content_of(e["src"]))) for e in page.tags if "src" in e]
    assert len(pictures) == 16 and sum(getattr(e, "n_frames", 1) > 3 for e in pictures) == 4
    links = [each for each in page.tags if each["tag"] == "a"]
    assert [e["href"][1:] for e in links if e["href"].startswith("#")] == NAMES
    assert all(e["href"].startswith(("#", "data:", "https://")) for e in links)

    downloads = {each["download"]: content_of(each["href"]) for each in links if "download" in each}
    files = [*paper.parent.glob("tables/*_*"), *paper.parent.glob("figures/*")]
    assert {path.suffix for path in files} == {".csv", ".tex", ".pdf"}
    assert all(downloads[path.name] == path.read_bytes() for path in files)
    assert all(path.read_bytes().startswith(b"%PDF") for path in paper.parent.glob("figures/*"))


@pytest.mark.parametrize("name", NAMES)
def test_an_experiments_section_is_its_own_page(smoke, name):
    results = smoke[0] / "results"
    section, own = (Page(results / each / "index.html").section(name) for each in ("paper", name))
    own = re.sub(
        r'<a href="replays.html">(.*?)</a>', r"\1", own
    )  # The suite's page lies elsewhere.
    assert re.sub(r"</?h\d", "", section) == re.sub(r"</?h\d", "", own)
    assert (results / name / "done").read_text().strip() in section
    assert f"snakemake --cores all results/{name}/done" in section
    assert "Published</th>" in section and "core-" in section


def test_the_suites_numbers_are_its_experiments(smoke):
    results = smoke[0] / "results"
    manifest, metrics = read(results / "paper/manifest.json"), read(results / "paper/metrics.json")
    assert manifest["members"] == {n: (results / n / "done").read_text().strip() for n in NAMES}
    score = read(results / "PPO_smoke/metrics.json")["driving_score"]
    with (results / "paper/tables/PPO_smoke_scores.csv").open() as file:
        assert float(next(csv.DictReader(file))["Driving score"]) == score
    assert metrics["PPO_smoke/driving_score"] == score and f"score is {score:.1f}" in smoke[1]

    # The supervisors' events are another clock, which misses only the jobs that have none.
    times = [each["time"] for name in NAMES for each in events(results / name)]
    span_min, cost = (max(times) - min(times)) / 60, manifest["cost"]
    assert 0.5 * span_min < cost["clock_minutes"] < 1.5 * span_min
    assert cost["clock_minutes"] < cost["core_minutes"] <= 2 * cost["clock_minutes"] + 0.02
    assert not processes_in(smoke[0])


def test_only_what_is_missing_is_built_again(smoke, tmp_path):
    without_memory = shutil.ignore_patterns(".snakemake")
    repository = shutil.copytree(smoke[0], tmp_path / "copy", symlinks=True, ignore=without_memory)
    results, digest = repository / "results", (smoke[0] / "results/paper/done").read_text()
    elsewhere = run([*suite_command(), "hydra=site.workers=3"], repository)
    assert "Nothing to be done" in elsewhere.stdout

    def ages():
        return {each.parent.name: each.stat().st_mtime_ns for each in results.glob("*/index.html")}

    before = ages()
    for link in results.glob("ES_smoke/steps/ev*"):
        shutil.rmtree(link.resolve())
    (results / "PPO_smoke/drive.gif").unlink()
    jobs = jobs_in_plan(build_suite(repository))
    assert jobs == {"evolve": 1, "evaluate": 1, "publish": 3, "all": 1}
    assert {name for name, _ in ages().items() - before.items()} == {
        "ES_smoke",
        "PPO_smoke",
        "paper",
    }
    assert (results / "paper/done").read_text() == digest
    assert (results / "PPO_smoke/drive.gif").exists()


def test_snakemakes_own_report_holds_every_page(smoke, tmp_path):
    command = [BIN / "snakemake", "--report", tmp_path / "report.html", "--config", "suite=smoke"]
    result = run(command, smoke[0])
    assert result.returncode == 0, result.stdout
    report = (tmp_path / "report.html").read_text()
    assert all(f"results/{name}/index.html" in report for name in [*NAMES, "paper"])


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(make_repository(tmp_path))
    return tmp_path


def test_only_a_long_suite_is_forecast_and_only_what_is_left_of_it(smoke, repository, monkeypatch):
    laptop = forecast("paper", plan_target("paper", Choices(), STUDIES), cores=2)
    assert 1 < float(re.search(r"roughly ([\d.]+) core-hours", laptop)[1]) < 5
    assert "EVO_000" in laptop and "2 cores" in laptop

    monkeypatch.chdir(smoke[0])
    plan = plan_target("paper", Choices(suite="smoke"), STUDIES)
    assert "expect roughly" not in smoke[1]
    monkeypatch.setattr("paddock.planning.forecast._WORTH_TELLING_CORE_MIN", 0)
    assert forecast("paper", plan, None).count("finished") == len(NAMES)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", "must list experiments"),
        ("experiments: [PPO_000]", "must list experiments"),
        ("-PPO_000", "must list experiments"),
        ("- paper", "the report's own name"),
        ("- PPO_00", "In PPO_00, of config/suite/mine.yaml.*Did you mean 'PPO_000'"),
        (None, "no config/suite/mine.yaml. Choose from: claims, claims_smoke, laptop"),
    ],
)
def test_a_bad_suite_is_explained(repository, text, told):
    if text is not None:
        Path("config/suite/mine.yaml").write_text(text)
    with pytest.raises(InputError, match=told):
        plan_target("paper", Choices(suite="mine"), STUDIES)


@pytest.mark.soak
def test_the_paper_suite_passes_a_dry_run(repository):
    result = run([*suite_command("paper"), "--dry-run"], repository)
    assert result.returncode == 0 and "core-hours" in result.stdout, result.stdout[-3000:]
    assert jobs_in_plan(result.stdout)["lifetimes"] > 4000
