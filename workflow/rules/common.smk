# What all rules share. docs/own-rules.md explains how to add your own.

from paddock.workflow import Workflow

PADDOCK = Workflow(workflow, config)


def step_rule(kind, work, purpose, *, supervised_as=None, is_brief=False):
    """Define the rule that calls `work`, a `module:function`, on the steps of one kind.

    With `supervised_as`, the work runs in a process of that name, which is healed. A step that
    `is_brief` takes less time than the start of a SLURM job, and stays on the login node.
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
