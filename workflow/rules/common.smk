# What every study's rules share: planning an experiment, and publishing its results.

import shlex
import sys
from pathlib import Path

from snakemake.logging import logger

from paddock.experiment.errors import InputError
from paddock.experiment.planning import overrides_from, prepare
from paddock.experiment.steps import Step
from paddock.report.summary import summarise

# Each study's rule file adds its planner here.
STUDIES = {}
PREPARED = {}


wildcard_constraints:
    name="[^/]+",
    town="[^/]+",
    key="[0-9a-f]{10}",


def script(name):
    """The command for an entry point. `exec` lets signals reach it instead of a shell."""
    python, path = sys.executable, Path(workflow.basedir, "workflow", "scripts", f"{name}.py")
    command = shlex.join([python, str(path)]).replace("{", "{{").replace("}", "}}")
    return f"exec {command} {{params.step:q}} --log {{log:q}} --cores {{threads}}"


def folder_of_output(wildcards, output):
    return str(Path(output[0]).parent)


def results_of(folders):
    return [str(Path(folder, "result.json")) for folder in folders]


def publishing_step(wildcards):
    if wildcards.name not in PREPARED:
        try:
            overrides = overrides_from(config)
            PREPARED[wildcards.name] = prepare(wildcards.name, overrides, STUDIES, logger.warning)
        except InputError as error:
            # Snakemake would bury an exception's message under a traceback.
            sys.exit(f"Error in experiment {wildcards.name}:\n{error}")
    return PREPARED[wildcards.name]


localrules:
    publish,


rule publish:
    """Copy the current models, plots and numbers to results/NAME/, and write the manifest."""
    input:
        stamp=lambda wildcards: str(publishing_step(wildcards).description),
        own=lambda wildcards: results_of(publishing_step(wildcards).after["own"]),
        shared=lambda wildcards: ancient(results_of(publishing_step(wildcards).after["shared"])),
    output:
        "results/{name}/done",
    log:
        "results/{name}/steps/publish.log",
    threads: 1
    resources:
        mem_mb=300,
        runtime=10,
    params:
        step=lambda wildcards: str(publishing_step(wildcards).folder),
    shell:
        script("publish")


onsuccess:
    for step in PREPARED.values():
        if (step.experiment_folder / "done").exists():
            print(f"\n{summarise(step.experiment_folder)}\n")
