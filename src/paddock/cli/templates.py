"""Which of a repository's files belong to each study, so that a new one can go without the rest."""

import fnmatch
import re
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import NamedTuple


class Template(NamedTuple):
    experiments: tuple[str, ...]
    """Patterns of their names. The first stands in for a suite that would be empty."""
    groups: tuple[str, ...]
    """In `config/`. The last is the study's own."""
    rules: tuple[str, ...]
    others: tuple[str, ...] = ()


def _claims(*names: str) -> tuple[str, ...]:
    return tuple(f"config/claims/{name}.yaml" for name in names)


TEMPLATES = {
    "driving": Template(
        ("PPO_*", "SAC_*"), ("algo", "driving"), ("learning", "driving"), _claims("driving")
    ),
    "imitation": Template(
        ("COLLECT_*", "DARB_*"), ("dataset",), ("driving", "imitation"), _claims("imitation")
    ),
    "morphology": Template(
        ("EVO_*",), ("algo", "morphology"), ("morphology",), _claims("morphology")
    ),
    "neuroevolution": Template(
        ("ES_*", "NEAT_*"),
        ("strategy",),
        ("learning", "neuroevolution"),
        (*_claims("neuroevolution", "lander"), "config/suite/claims_smoke.yaml"),
    ),
    "pac_bayes": Template(
        ("PAC_*",), (), ("pac_bayes",), _claims("quadrotor", "minitaur", "biped")
    ),
    "gymnasium": Template(
        ("CartPole", "CartPole_*", "Pendulum", "Pendulum_*", "TD3_Pendulum", "Hopper"),
        ("algo", "gymnasium"),
        ("learning",),
        ("examples/*",),
    ),
    "leaderboard": Template(("Leaderboard",), (), ("leaderboard",)),
    "programs": Template(("CaRL_ppo", "CaRL_*"), ("programs",), ("driving", "programs")),
}


def studies_among(names: Collection[str]) -> list[str]:
    """Those of a repository with these files: it has their rules, and their own config group."""

    def has(each: Template) -> bool:
        needed = [f"workflow/rules/{name}.smk" for name in each.rules]
        needed += [f"config/{group}/*" for group in each.groups[-1:]]
        return all(fnmatch.filter(names, pattern) for pattern in needed)

    return [study for study, each in TEMPLATES.items() if has(each)]


def of_studies(names: Iterable[str], studies: Sequence[str]) -> set[str]:
    """Without the files that only other studies have."""
    unwanted = _patterns(TEMPLATES.values()) - _patterns(TEMPLATES[name] for name in studies)
    return {name for name in names if not any(fnmatch.fnmatchcase(name, e) for e in unwanted)}


def _patterns(templates: Iterable[Template]) -> set[str]:
    return {
        pattern
        for each in templates
        for pattern in (
            *(f"config/experiment/{name}.yaml" for name in each.experiments),
            *(f"config/{group}/*" for group in each.groups),
            *(f"workflow/rules/{name}.smk" for name in each.rules),
            *each.others,
        )
    }


def without_other_studies(files: Mapping[str, str], studies: Sequence[str]) -> dict[str, str]:
    """`files` are the texts of a repository with every study, by their paths."""
    left = of_studies(files, studies)
    kept = {name: without_mention_of_absent(name, files[name], left) for name in sorted(left)}
    for name in fnmatch.filter(kept, "config/suite/*"):
        if "\n- " not in kept[name]:
            first = TEMPLATES[studies[0]].experiments[0]
            kept[name] = f"# List the report's experiments here.\n- {first}\n"
    return kept


def without_mention_of_absent(name: str, text: str, present: Container[str]) -> str:
    """The Snakefile without rule files, and a suite without experiments, that are not `present`."""
    if name == "Snakefile":
        return re.sub(r'include: "(.*)"\n', lambda line: line[0] * (line[1] in present), text)
    if name.startswith("config/suite/"):
        path = "config/experiment/{}.yaml".format
        return re.sub(r"(?m)^- (\w+).*\n", lambda line: line[0] * (path(line[1]) in present), text)
    return text
