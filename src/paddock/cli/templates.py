"""Which of a repository's files belong to each study, so that a new one can go without the rest."""

import fnmatch
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Template(NamedTuple):
    experiments: tuple[str, ...]
    """Patterns of their names. The first stands in for a suite that would be empty."""
    groups: tuple[str, ...]
    """In `config/`."""
    rules: tuple[str, ...]


TEMPLATES = {
    "driving": Template(("PPO_*", "SAC_*"), ("algo", "driving"), ("learning", "driving")),
    "imitation": Template(("COLLECT_*", "DARB_*"), ("dataset",), ("driving", "imitation")),
    "morphology": Template(("EVO_*",), ("morphology",), ("morphology",)),
    "neuroevolution": Template(("ES_*", "NEAT_*"), ("strategy",), ("learning", "neuroevolution")),
    "pac_bayes": Template(("PAC_*",), (), ("pac_bayes",)),
    "gymnasium": Template(
        ("CartPole", "CartPole_*", "Pendulum", "Hopper"), ("algo", "gymnasium"), ("learning",)
    ),
    "programs": Template(("CaRL_ppo", "CaRL_*"), ("programs",), ("driving", "programs")),
}


def keep_only(studies: Iterable[str], folder: Path) -> None:
    """Take the other studies out of a fresh copy of the template."""
    kept = [TEMPLATES[name] for name in studies]

    def unwanted(part: str) -> set[str]:
        every, wanted = (
            {e for template in templates for e in getattr(template, part)}
            for templates in (TEMPLATES.values(), kept)
        )
        return every - wanted

    for group in unwanted("groups"):
        shutil.rmtree(folder / "config" / group)
    for name in unwanted("rules"):
        (folder / "workflow" / "rules" / f"{name}.smk").unlink()
        _drop_lines(folder / "Snakefile", f'include: "workflow/rules/{name}.smk"')
    suites = list(folder.glob("config/suite/*.yaml"))
    for pattern in unwanted("experiments"):
        for path in folder.glob(f"config/experiment/{pattern}.yaml"):
            path.unlink()
        for suite in suites:
            _drop_lines(suite, f"- {pattern}")
    for suite in suites:
        if "\n- " not in suite.read_text():
            suite.write_text(f"# List the report's experiments here.\n- {kept[0].experiments[0]}\n")


def _drop_lines(path: Path, pattern: str) -> None:
    lines = path.read_text().splitlines()
    path.write_text(
        "".join(f"{line}\n" for line in lines if not fnmatch.fnmatchcase(line, pattern))
    )
