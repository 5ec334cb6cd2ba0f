"""Users' text stays text, in every form of a table."""

import csv
import math
from pathlib import Path

from paddock.files import write_json
from paddock.report.members import Member
from paddock.report.page import write_page
from paddock.report.sections import Section
from paddock.report.tables import as_csv, as_latex, as_text
from paddock.store.builds import Build
from paddock.store.cost import cost_of
from paddock.studies.presentation import Interval, Presentation, Table

TABLE = Table(
    "odd",
    "100% <i>sure</i>",
    {"a_b": "", "Score": ".1f"},
    [
        ["[1, 2]", Interval(-1.25, -math.inf, 2.0)],
        ["=cmd()", 1234.5678],
        [r"<script>\input{x} & $y$", None],
        ["-0.5", 0],
    ],
)


def test_csv_has_whole_numbers_and_no_formula():
    assert list(csv.reader(as_csv(TABLE).splitlines())) == [
        ["a_b", "Score", "Score: low", "Score: high"],
        ["[1, 2]", "-1.25", "-inf", "2.0"],
        ["'=cmd()", "1234.5678", "", ""],
        [r"<script>\input{x} & $y$", "", "", ""],
        ["-0.5", "0", "", ""],
    ]


def test_latex_runs_no_command():
    lines = [line.strip() for line in as_latex(TABLE, "a b").splitlines()]
    assert r"\caption{100\% \textless{}i\textgreater{}sure\textless{}/i\textgreater{}}" in lines
    assert r"\label{tab:a-b-odd}" in lines
    assert r"a\_b & Score \\" in lines
    assert r"{[}1, 2] & $-$1.2 ($-$$\infty$ to 2.0) \\" in lines
    assert r"\textless{}script\textgreater{}\textbackslash{}input\{x\} \& \$y\$ &  \\" in lines


def test_text_lines_up_its_numbers():
    header, _, second, _, last = as_text(TABLE).splitlines()[1:]
    assert len(header) == len(second) == len(last) and second.endswith(" 1234.6")


def test_a_page_runs_no_markup(tmp_path):
    settings = {"study": "<b>", "note": "</pre><b>"}
    build = Build(tmp_path / '"><b>', "key", settings, overrides="a='<b> $(x)'")
    section = Section(Member(build, {}, {}), "<b>", Presentation("<b>", [TABLE]), [])
    write_page(section)
    page = (build.folder / "index.html").read_text()
    assert not any(tag in page for tag in ("<b>", "<i>", "<script>"))
    assert section.command.endswith(""" 'hydra=a='"'"'<b> $(x)'"'"''""")


def test_overlapping_jobs_count_once_on_the_clock(tmp_path):
    for name, shifts in {
        "a": [[0, 120, 2], [600, 660, 2]],
        "b": [[60, 90, 1], [100, 180, 1]],
    }.items():
        write_json(tmp_path / name / "cost.json", {"format": 1, "shifts": shifts})
    cost = cost_of([*tmp_path.iterdir(), Path(tmp_path, "never run")])
    assert cost == {"core_minutes": round(6 + 110 / 60, 2), "clock_minutes": 4}
