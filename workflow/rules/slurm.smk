# Jobs outlive the Snakemake that submitted them. A later one waits for them, and submits no twin.
# Include this after every rule for a step, since its rule goes before them.


localrules:
    await_job,


rule await_job:
    """Wait for a step that a SLURM job of an earlier command is to finish."""
    output:
        file="results/store/{step}/outputs/{file}",
    log:
        "results/store/{step}/logs/awaiting_{file}.log",
    wildcard_constraints:
        step=PADDOCK.steps_under_way(),
    conda:
        PADDOCK.conda
    threads: 1
    resources:
        mem_mb=100,
    shell:
        PADDOCK.run("await_job.py", call="{output.file:q}")


PADDOCK.snakemake.prefer_rule("await_job")
