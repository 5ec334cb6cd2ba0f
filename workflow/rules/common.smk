# What all rules share. docs/own-rules.md explains how to add your own.

from paddock.workflow import Workflow

PADDOCK = Workflow(workflow, config, checkpoints)


def step_rule(kind, work, purpose, *, supervised_as=None, is_brief=False):
    """Define the rule for the steps of one kind.

    `work` is a `module:function` that takes the step.
    With `supervised_as`, it runs in a process of that name, which is healed.
    A step that `is_brief` takes less time than a SLURM job's start, and stays on the login node.
    """

    rule:
        name:
            kind
        input:
            earlier=PADDOCK.earlier(),
            files=PADDOCK.files,
        output:
            result="results/store/{step}/outputs/result.json",
        log:
            "results/store/{step}/job.log",
        wildcard_constraints:
            step=f"{kind}-[0-9a-f.]+",
        conda:
            PADDOCK.conda
        threads: PADDOCK.threads
        resources:
            **PADDOCK.resources,
        shell:
            PADDOCK.run(work, supervised_as=supervised_as)

    PADDOCK.snakemake.describe_rule(kind, purpose, is_local=is_brief)
