# Evolving a policy. The champion's test is the `evaluate` of learning.smk.

from paddock.neuroevolution.plan import plan as plan_neuroevolution

STUDIES["neuroevolution"] = plan_neuroevolution


rule evolve:
    """Run the generations, on workers or MPI ranks. Checkpoints are undeclared, and so kept."""
    input:
        earlier_steps("evolve"),
    output:
        "results/{name}/steps/evolve-{key}/finished",
    log:
        "results/{name}/steps/evolve-{key}/job.log",
    conda:
        CONDA
    threads: asked("evolve", "threads")
    resources:
        **resources_of("evolve"),
    params:
        step=folder_of_output,
    shell:
        script("parallel")
