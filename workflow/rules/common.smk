# What every study's rules share: `step_rule`, which makes the rule for one kind of step.

import functools
import os
import shlex
import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from paddock.runtime.resources import RESOURCES, request_of
from paddock.store.steps import MARKER, Step

CONDA = str(Path(workflow.basedir, "workflow", "envs", "paddock.yaml"))
# Snakemake asks a dozen things of each of thousands of steps.
load_step = functools.cache(Step.load)


wildcard_constraints:
    name="[^/]+",
    town="[^/]+",
    key="[0-9a-f]{10}",


def script(name, *arguments):
    """The command for an entry point. `exec` lets signals reach it instead of a shell."""
    in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
    python = "python" if in_conda else sys.executable
    path = Path(workflow.basedir, "workflow", "scripts", f"{name}.py")
    command, rest = (
        shlex.join(words).replace("{", "{{").replace("}", "}}")
        for words in ([python, str(path)], arguments)
    )
    options = f"--log {{log:q}} --cores {{threads}} --parent {os.getpid()}"
    return f"exec {command} {{params.step:q}} {options} {rest}"


def folder_of_output(wildcards, output):
    return str(Path(output[0]).parent)


def markers_of(folders):
    return [str(Path(folder, MARKER)) for folder in folders]


def inputs_of(step):
    """Shared steps are `ancient`: their folder's name fixes their content, so age means nothing."""
    folders = [folder for role in step.after.values() for folder in role]
    own = [folder for folder in folders if folder.parent == step.folder.parent]
    shared = [folder for folder in folders if folder.parent != step.folder.parent]
    return [*markers_of(own), *ancient(markers_of([*shared, *step.context.get("wait_for", [])]))]


def step_rule(kind, work, purpose, *, supervised_as=None, is_brief=False):
    """The rule that calls `work`, a `module:function`, on the steps that a plan names `kind`.

    With `supervised_as`, the work runs in a process of that name, which is healed. A step that
    `is_brief` takes less time than the start of a SLURM job, and stays on the login node.

    Only `finished` is declared. Snakemake deletes what is declared when a job fails, and
    checkpoints, episodes and rollouts must be there for the next one.
    """
    folder = f"results/{{name}}/steps/{kind}-{{key}}"
    supervisor = ["paddock.runtime.supervised:evaluate_under_supervision", supervised_as]

    def step_of(wildcards):
        return load_step(Path(folder.format(**dict(wildcards.items()))))

    def asked(key):
        return lambda wildcards: request_of(step_of(wildcards)).get(key)

    rule:
        name:
            kind
        input:
            lambda wildcards: inputs_of(step_of(wildcards)),
        output:
            f"{folder}/{MARKER}",
        log:
            f"{folder}/job.log",
        conda:
            CONDA
        threads: asked("threads")
        resources:
            **{key: asked(key) for key in RESOURCES},
        params:
            step=folder_of_output,
        shell:
            script("step", "--work", *(supervisor if supervised_as else []), work)

    workflow.get_rule(kind).docstring = purpose
    if is_brief:
        workflow.localrules(kind)
