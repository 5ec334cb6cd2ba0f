"""The last job of an experiment, a sweep or a suite: its files, its numbers and its page."""

import contextlib

from paddock.config.suites import SUITE
from paddock.config.sweeps import SWEEP
from paddock.errors import PaddockError, explain
from paddock.files import write_json
from paddock.report.members import Member
from paddock.report.page import write_page
from paddock.report.search import SearchResult
from paddock.report.sections import section_of
from paddock.report.sweep import Comparison
from paddock.runtime.site import link_elsewhere
from paddock.store.builds import Build, is_as_its_file_says, note_as_latest
from paddock.store.locks import Busy, lock
from paddock.store.manifest import is_published
from paddock.store.publishing import (
    copy_out,
    manifest_of,
    require_one_code,
    write_manifest_and_done,
)
from paddock.store.steps import steps_on_disk


def publish(build: Build) -> None:
    try:
        require_one_code(build)
        for source in build.sources.values():
            _publish_source(source)
        _publish_alone(build)
    except (PaddockError, OSError) as error:
        with contextlib.suppress(OSError):
            build.error_file.write_text(explain(error))
        raise


def _publish_source(build: Build) -> None:
    """An experiment that was built for its model. If a command is running it, that publishes it."""
    folders = [*build.shared, *build.own]
    if sum(step.is_finished() for step in steps_on_disk(folders)) < len(folders):
        return
    if not (build.folder.exists() or build.folder.is_symlink()):
        link_elsewhere(build.folder, build.site, "results_folder")
    with contextlib.suppress(Busy), lock(build.folder, patience_s=0):
        if is_as_its_file_says(build) and not is_published(build):
            note_as_latest(build)
            publish(build)


def _add_comparison(sweep: Member) -> None:
    from paddock.report.search_plots import draw_search  # matplotlib is slow to load.
    from paddock.report.sweep_plots import draw_sweep

    comparison, files = Comparison(sweep), sweep.manifest["files"]
    sweep.metrics.update(comparison.numbers())
    if comparison.runs:
        files += draw_sweep(comparison, sweep.folder)
    else:  # A search is not done when a wave is.
        sweep.manifest["digest"] = None
    if comparison.sweep.search:
        sweep.metrics.update((search := SearchResult(sweep.name, comparison)).numbers())
        files += [*search.write_best(sweep.folder), *draw_search(search, sweep.folder)]


def _publish_alone(build: Build) -> None:
    files, metrics = copy_out(build)
    member = Member(build, manifest_of(build) | {"files": files}, metrics)
    if build.settings["study"] == SUITE:
        for each in member.members():
            metrics |= {f"{each.name}/{key}": value for key, value in each.metrics.items()}
    elif build.settings["study"] == SWEEP:
        _add_comparison(member)
    write_json(member.folder / "metrics.json", metrics)
    if findings := (section := section_of(member)).findings:
        write_json(member.folder / "claims.json", [each.plain() for each in findings])
        files.append("claims.json")
    files += ["metrics.json", *write_page(section)]
    write_manifest_and_done(member.folder, member.manifest)
