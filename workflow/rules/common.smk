# What every study's rules share: planning an experiment, and publishing its results.

import functools
import os
import shlex
import signal
import sys
import time
from pathlib import Path

from snakemake.logging import logger
from snakemake.settings.types import DeploymentMethod

from paddock.experiment.endings import pass_signals_to_children
from paddock.experiment.errors import PaddockError, explain
from paddock.experiment.manifest import is_published
from paddock.experiment.needs import RESOURCES, request_of
from paddock.experiment.planning import overrides_from, plan_experiment, prepare
from paddock.experiment.slurm import keep_configuration_for_jobs, last_words
from paddock.experiment.steps import MARKER, Step
from paddock.report.summary import summarise

# Each study's rule file adds its planner here.
STUDIES = {}
PREPARED = {}
STARTED = time.time()
CONDA = str(Path(workflow.basedir, "workflow", "envs", "paddock.yaml"))
# Snakemake asks a dozen things of each of thousands of steps.
load_step = functools.cache(Step.load)


wildcard_constraints:
    name="[^/]+",
    town="[^/]+",
    key="[0-9a-f]{10}",


def script(name):
    """The command for an entry point. `exec` lets signals reach it instead of a shell."""
    in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
    python = "python" if in_conda else sys.executable
    path = Path(workflow.basedir, "workflow", "scripts", f"{name}.py")
    command = shlex.join([python, str(path)]).replace("{", "{{").replace("}", "}}")
    options = f"--log {{log:q}} --cores {{threads}} --parent {os.getpid()}"
    return f"exec {command} {{params.step:q}} {options}"


def folder_of_output(wildcards, output):
    return str(Path(output[0]).parent)


def markers_of(folders):
    return [str(Path(folder, MARKER)) for folder in folders]


def own_step(kind, wildcards):
    return load_step(Path(f"results/{wildcards.name}/steps/{kind}-{wildcards.key}"))


def asked(kind, key):
    """Planning has worked out what each step needs."""
    return lambda wildcards: request_of(own_step(kind, wildcards)).get(key)


def resources_of(kind):
    return {key: asked(kind, key) for key in RESOURCES}


def submits_to_slurm():
    return workflow.executor_plugin is not None and workflow.executor_plugin.name == "slurm"


def earlier_steps(kind):
    """Shared steps are `ancient`: their folder's name fixes their content, so age means nothing."""

    def inputs(wildcards):
        step = own_step(kind, wildcards)
        folders = [folder for role in step.after.values() for folder in role]
        own = [folder for folder in folders if folder.parent == step.folder.parent]
        shared = [folder for folder in folders if folder not in own]
        return [
            *markers_of(own),
            *ancient(markers_of([*shared, *step.context.get("wait_for", [])])),
        ]

    return inputs


def publishing_step(wildcards):
    if wildcards.name not in PREPARED:
        try:
            overrides = overrides_from(config, workflow.config_settings.config_args or ())
            plan = plan_experiment(wildcards.name, overrides, STUDIES)
            options = {"dry_run": workflow.dryrun, "for_slurm": submits_to_slurm()}
            PREPARED[wildcards.name] = prepare(wildcards.name, plan, logger.warning, **options)
        except (PaddockError, OSError) as error:
            # Snakemake would bury an exception's message under a traceback.
            sys.exit(f"Error in experiment {wildcards.name}:\n{explain(error)}")
    return PREPARED[wildcards.name].publishing


def steps_to_milestone(wildcards):
    """All up to it, in order. Given only the last, Snakemake's stack overflows on a long chain."""
    publishing_step(wildcards)
    steps = PREPARED[wildcards.name].own
    known = {s.context["milestone"]: at for at, s in enumerate(steps) if "milestone" in s.context}
    if wildcards.milestone not in known:
        advice = "Its settings give it no such target."
        if known:
            advice = f"Its settings go as far as {list(known)[-1]}."
        sys.exit(f"Experiment {wildcards.name} has no {wildcards.milestone}. {advice}")
    return steps[: known[wildcards.milestone] + 1]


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
    """Copy the current models, plots and numbers to results/NAME/, and write the manifest."""
    input:
        stamp=lambda wildcards: str(publishing_step(wildcards).description),
        own=lambda wildcards: markers_of(publishing_step(wildcards).after["own"]),
        shared=lambda wildcards: ancient(markers_of(publishing_step(wildcards).after["shared"])),
    output:
        "results/{name}/done",
    log:
        "results/{name}/steps/publish.log",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=300,
        runtime=10,
    params:
        step=lambda wildcards: str(publishing_step(wildcards).folder),
    shell:
        script("publish")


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
    if submits_to_slurm():  # What the jobs said is in their logs, far from this terminal.
        for prepared in PREPARED.values():
            for step in prepared.own:
                if cause := step.error() or last_words(step.folder, since=STARTED):
                    logger.error(f"\nError in {step.folder}: {cause}\n")


onsuccess:
    for step, *_ in PREPARED.values():
        if is_published(step):
            print(f"\n{summarise(step.experiment_folder)}\n")
