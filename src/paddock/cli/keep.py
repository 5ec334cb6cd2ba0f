"""`paddock keep`: accept stale steps as they are, in place of running them again."""

import json

import typer

from paddock.cli.options import AsJson, NameOrAll
from paddock.config.suites import DEFAULT_SUITE, SUITE
from paddock.config.sweeps import SEPARATOR
from paddock.errors import InputError
from paddock.store.builds import experiment_folders, find_experiment, latest_build
from paddock.store.dependencies import in_words
from paddock.store.sources import EXPERIMENTS
from paddock.store.steps import RESULTS


def keep(name: NameOrAll = None, as_json: AsJson = False) -> None:
    """Accept the steps whose code or data has changed since. Their page and manifest say so."""
    from paddock.planning import keeping
    from paddock.planning.adopting import adopt_earlier_results
    from paddock.planning.targets import Choices, experiment_names
    from paddock.report.publishing import publish
    from paddock.report.studies import STUDIES

    adopt_earlier_results()
    if name:  # One that has never run may rest on stale steps too.
        has_file = (EXPERIMENTS / f"{name}.yaml").is_file()
        folders = [RESULTS / name if has_file else find_experiment(name)]
    else:  # A copy of a folder is no experiment.
        known = experiment_names()
        folders = [e for e in experiment_folders() if e.name.partition(SEPARATOR)[0] in known]
    builds = {folder.name: latest_build(folder) for folder in folders}
    members = {each for build in builds.values() if build for each in build.members.items()}
    kept: dict[str, keeping.Kept] = {}
    failures: dict[str, str] = {}
    for each, build in builds.items():
        if build and (each, build.key) in members:  # It is kept with its sweep or suite.
            continue
        suite = build.settings.get(SUITE, DEFAULT_SUITE) if build else DEFAULT_SUITE
        choices = Choices(build.overrides if build else "", str(suite))
        try:
            kept[each] = keeping.keep(each, choices, STUDIES, publish, may_go_back=bool(name))
        except InputError as error:
            if name:
                raise
            failures[each] = str(error)

    if as_json:
        print(json.dumps({"kept": kept, "failed": failures}, indent=2))
    else:
        for each, steps in kept.items():
            files = sorted({file for names in steps.values() for file in names})
            count = f"{len(steps)} step{'s' * (len(steps) > 1)}"
            told = f"kept {count}, from before {in_words(files)} changed"
            print(f"{each}: {told if steps else 'nothing is stale'}.")
        for each, cause in failures.items():
            print(f"{each} could not be kept: {cause}")
    raise typer.Exit(1 if failures else 0)
