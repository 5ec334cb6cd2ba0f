"""The only code that touches Snakemake's internals. Each use has a test in `test_internals.py`."""

import logging
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from snakemake.common.configfile import load_configfile
from snakemake.logging import logger
from snakemake.settings.types import DeploymentMethod


class Snakemake:
    """What paddock needs of Snakemake beyond the syntax of rules."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    @property
    def is_main(self) -> bool:
        """Whether the user has started this one. SLURM's jobs run others, for one rule."""
        return bool(self._workflow.is_main_process)

    @property
    def executes(self) -> bool:
        """It does not in a dry run, or for --dag, --summary or --report."""
        return self._workflow.execution_settings is not None and not self._workflow.dryrun

    @property
    def touches(self) -> bool:
        return bool(self._workflow.touch)

    @property
    def _executor(self) -> str | None:
        plugin = self._workflow.executor_plugin
        return plugin.name if plugin else None

    @property
    def submits_to_slurm(self) -> bool:
        return self._executor == "slurm"

    @property
    def is_in_batch_script(self) -> bool:
        """A SLURM job has one there, which only waits for the one that runs the rule."""
        return self._executor == "slurm-jobstep"

    @property
    def uses_conda(self) -> bool:
        return DeploymentMethod.CONDA in self._workflow.deployment_settings.deployment_method

    @property
    def cores(self) -> int:
        return min(
            self._workflow.resource_settings.cores or sys.maxsize, len(os.sched_getaffinity(0))
        )

    @property
    def typed_config(self) -> Iterable[str]:
        return self._workflow.config_settings.config_args or ()

    @property
    def undeclared_config(self) -> set[str]:
        """The keys from the command line that no `configfile:` of the Snakefile has."""
        given = self._workflow.config_settings
        declared = map(load_configfile, self._workflow.configfiles[len(given.configfiles) :])
        return set(given.overwrite_config).difference(*declared)

    def hide_config_from_jobs(self) -> None:
        self._workflow.config_settings.config_args = None

    def keep_going(self) -> None:
        self._workflow.execution_settings.keep_going = True

    def drop_default_rate_limit(self) -> None:
        """With any limit, each job that ends leaves a timer that wakes the scheduler every second.

        After a few hundred jobs that takes a whole core, and the last timers delay the exit.
        """
        settings = self._workflow.scheduling_settings
        limit = settings and settings.max_jobs_per_timespan
        if limit and (limit.max_jobs, limit.timespan) == (100, 1):
            settings.max_jobs_per_timespan = None

    def hide(self, is_boilerplate: Callable[[logging.LogRecord], object]) -> None:
        logger.addFilter(lambda record: not is_boilerplate(record))

    def has_rule(self, name: str) -> bool:
        return bool(self._workflow.is_rule(name))

    def is_local(self, rule: str) -> bool:
        return bool(self._workflow.is_local(self._workflow.get_rule(rule)))

    def commands(self) -> dict[str, str]:
        return {rule.name: rule.shellcmd for rule in self._workflow.rules if rule.shellcmd}

    def has_rule_for(self, path: Path) -> bool:
        return any(rule.is_producer(str(path)) for rule in self._workflow.rules)

    def describe_rule(self, name: str, docstring: str, *, is_local: bool) -> None:
        self._workflow.get_rule(name).docstring = docstring
        if is_local:
            self._workflow.localrules(name)

    def prefer_rule(self, name: str) -> None:
        for other in list(self._workflow.rules):
            if other.name != name:
                self._workflow.ruleorder(name, other.name)

    def forced(self) -> tuple[set[str], set[str]]:
        """The rules and files of --forcerun, --force and --forceall."""
        dag = self._workflow.dag
        return {rule.name for rule in dag.forcerules}, set(map(str, dag.forcefiles))

    def force(self, files: Iterable[Path]) -> None:
        """Snakemake looks no further than outputs that exist and are newer than their inputs."""
        self._workflow.dag.forcefiles.update(map(str, files))

    def leave_to_the_store(self, is_paddocks: Callable[[str], bool]) -> None:
        """For these outputs, overlook Snakemake's notes on changed rules and unfinished jobs.

        The store knows better. A shared step has other inputs to wait for in each experiment, and a
        SLURM job may have ended while no Snakemake was watching. Users' rules keep those notes.
        """
        notes = self._workflow.persistence
        version_of, incomplete_of = notes.record_format_version, notes.incomplete

        async def incomplete(job: Any) -> list[Any]:
            return [] if any(map(is_paddocks, job.output)) else await incomplete_of(job)

        notes.record_format_version = lambda path: None if is_paddocks(path) else version_of(path)
        notes.incomplete = incomplete
