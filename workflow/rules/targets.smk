# What users ask for: an experiment, a milestone of one, or the report on a suite.

import os
import signal
import sys
import time

from snakemake.logging import logger

from paddock.planning.forecast import forecast
from paddock.runtime.endings import pass_signals_to_children
from paddock.errors import InputError, PaddockError, explain
from paddock.planning.targets import choices_from, plan_target
from paddock.planning.preparing import Preparer
from paddock.runtime.slurm import keep_configuration_for_jobs
from paddock.report.closing import causes_of_failure, closing_words, publish_the_unfinished
from paddock.report.studies import STUDIES

STARTED = time.time()
PREPARER = Preparer(logger.warning)
TARGETS = []


def submits_to_slurm():
    return workflow.executor_plugin is not None and workflow.executor_plugin.name == "slurm"


def prepared(wildcards):
    if (name := wildcards.name) not in PREPARER.prepared:
        try:
            prepare_target(name)
        except (PaddockError, OSError) as error:
            # Snakemake would bury an exception's message under a traceback.
            sys.exit(f"Error in results/{name}:\n{explain(error)}")
    return PREPARER.prepared[name]


def prepare_target(name):
    choices = choices_from(config, workflow.config_settings.config_args or ())
    plan = plan_target(name, choices, STUDIES)
    if unknown := {step.kind for step in plan.all_steps} - {rule.name for rule in workflow.rules}:
        raise InputError(
            f"No rule makes its steps {', '.join(sorted(unknown))}. Include the study's rule file "
            "in the Snakefile."
        )
    executes = workflow.execution_settings is not None  # It does not for --report or --dag.
    PREPARER.overrides, PREPARER.dry_run = choices.overrides, workflow.dryrun or not executes
    PREPARER.for_slurm = submits_to_slurm()
    PREPARER.prepare(name, plan)
    TARGETS.append(name)
    if not executes:
        return
    if plan.members:  # One failure at night must not stop the other runs.
        workflow.execution_settings.keep_going = True
    cores = min(workflow.resource_settings.cores or sys.maxsize, len(os.sched_getaffinity(0)))
    if told := forecast(name, plan, None if submits_to_slurm() else cores):
        logger.warning(told)


def steps_to_milestone(wildcards):
    """All up to it, in order. Given only the last, Snakemake's stack overflows on a long chain."""
    steps = prepared(wildcards).own
    known = {s.context["milestone"]: at for at, s in enumerate(steps) if "milestone" in s.context}
    if wildcards.milestone not in known:
        advice = "Its settings give it no such target."
        if known:
            advice = f"Its settings go as far as {list(known)[-1]}."
        sys.exit(f"Experiment {wildcards.name} has no {wildcards.milestone}. {advice}")
    return steps[: known[wildcards.milestone] + 1]


def all_that_is_published(wildcards):
    step = prepared(wildcards).publishing
    return [
        str(step.description),  # A stamp, which preparing touches if anything is left to do.
        *markers_of(step.after["own"]),
        *ancient(markers_of(step.after["shared"])),
        *(str(member.parents[1] / "done") for member in step.after["members"]),
    ]


localrules:
    publish,
    milestone,


rule milestone:
    """Build only as far as one round, generation or stage, and copy out its file."""
    input:
        stamp=lambda wildcards: str(steps_to_milestone(wildcards)[-1].description),
        own=lambda wildcards: markers_of(each.folder for each in steps_to_milestone(wildcards)),
    output:
        "results/{name}/{milestone}",
    log:
        "results/{name}/steps/{milestone}.log",
    wildcard_constraints:
        milestone=r"[a-z]+_\d+\.json|prior\.npz|costs\.npy|certificate\.json|test\.json",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=300,
        runtime=10,
    params:
        step=lambda wildcards: str(steps_to_milestone(wildcards)[-1].folder),
    shell:
        script("milestone")


rule publish:
    """Copy the current models, plots and numbers to results/NAME/, with a page and a manifest."""
    input:
        all_that_is_published,
    output:
        "results/{name}/done",
        report("results/{name}/index.html", category="Pages", labels={"experiment": "{name}"}),
    log:
        "results/{name}/steps/publish.log",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=300,
        runtime=10,
    params:
        step=lambda wildcards: str(prepared(wildcards).publishing.folder),
    shell:
        script("step", "--work", "paddock.report.publishing:publish")


onstart:
    if submits_to_slurm():
        # Logging out must leave the jobs alone. Ctrl-C still cancels them.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        keep_configuration_for_jobs()
        # Jobs read step.json, and the plugin would pass the overrides through a shell.
        workflow.config_settings.config_args = None
    else:
        pass_signals_to_children()


onerror:
    causes = causes_of_failure(PREPARER.prepared, since=STARTED)
    if submits_to_slurm():  # What the jobs said is in their logs, far from this terminal.
        for folder, cause in causes.items():
            logger.error(f"\nError in {folder}: {cause}\n")
    if causes:  # Otherwise it was only interrupted.
        for cause in publish_the_unfinished(PREPARER.prepared):
            logger.error(cause)
        print(closing_words(PREPARER.prepared, TARGETS), end="")


onsuccess:
    print(closing_words(PREPARER.prepared, TARGETS), end="")
