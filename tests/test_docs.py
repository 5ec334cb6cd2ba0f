import re

from helpers import ROOT

from paddock.experiment.settings import SiteSettings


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


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
