"""The last job of an experiment, a sweep or a suite: its files, its numbers and its page."""

from paddock.config.suites import SUITE
from paddock.config.sweeps import SWEEP
from paddock.files import write_json
from paddock.report.members import Member
from paddock.report.page import write_page
from paddock.report.sections import section_of
from paddock.report.sweep import Comparison
from paddock.store.publishing import copy_out, manifest_of, seal
from paddock.store.steps import Step


def publish(step: Step) -> None:
    files, metrics = copy_out(step)
    member = Member(step, manifest_of(step) | {"files": files}, metrics)
    if step.settings["study"] == SUITE:
        for each in member.members():
            metrics |= {f"{each.name}/{key}": value for key, value in each.metrics.items()}
    elif step.settings["study"] == SWEEP:
        from paddock.report.sweep_plots import draw_sweep  # matplotlib is slow to load.

        metrics |= (comparison := Comparison(member)).metrics()
        files += draw_sweep(comparison, member.folder)
    write_json(member.folder / "metrics.json", metrics)
    files += ["metrics.json", *write_page(section_of(member))]
    seal(member.folder, member.manifest)
