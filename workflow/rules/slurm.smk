# Jobs outlive the Snakemake that submitted them. A later one waits for them, and submits no twin.
# Include this last, since its rule goes before all others.


def only_if_under_way(wildcards):
    """An input that cannot be made hands the step on to its usual rule."""
    folder = Path(f"results/{wildcards.name}/steps/{wildcards.step}")
    experiment = PREPARER.prepared.get(wildcards.name)
    return [] if experiment and folder in experiment.under_way else [str(folder / "no job")]


localrules:
    await_job,


rule await_job:
    input:
        only_if_under_way,
    output:
        "results/{name}/steps/{step}/finished",
    log:
        "results/{name}/steps/{step}/waiting.log",
    wildcard_constraints:
        step="[^/]+",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=100,
    params:
        step=folder_of_output,
    shell:
        script("await_job")


for other in list(workflow.rules):
    if other.name != "await_job":
        workflow.ruleorder("await_job", other.name)
