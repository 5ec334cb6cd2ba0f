# Certificates: a prior, a cost matrix in shards, a posterior, and its test.

from paddock.pac_bayes.plan import plan as plan_pac_bayes

STUDIES["pac_bayes"] = plan_pac_bayes


# They take seconds, less than the start of a SLURM job.
localrules:
    matrix,
    posterior,


rule prior:
    """Learn the prior, on workers or MPI ranks."""
    input:
        earlier_steps("prior"),
    output:
        "results/{name}/steps/prior-{key}/finished",
    log:
        "results/{name}/steps/prior-{key}/job.log",
    conda:
        CONDA
    threads: asked("prior", "threads")
    resources:
        **resources_of("prior"),
    params:
        step=folder_of_output,
    shell:
        script("parallel")


rule policies:
    """Draw the policies from a prior, and store them."""
    input:
        earlier_steps("policies"),
    output:
        "results/{name}/steps/policies-{key}/finished",
    log:
        "results/{name}/steps/policies-{key}/job.log",
    conda:
        CONDA
    threads: asked("policies", "threads")
    resources:
        **resources_of("policies"),
    params:
        step=folder_of_output,
    shell:
        script("policies")


rule shard:
    """Roll out every policy in a block of environments. Its rows are undeclared, and so kept."""
    input:
        earlier_steps("shard"),
    output:
        "results/{name}/steps/shard-{key}/finished",
    log:
        "results/{name}/steps/shard-{key}/job.log",
    conda:
        CONDA
    threads: asked("shard", "threads")
    resources:
        **resources_of("shard"),
    params:
        step=folder_of_output,
    shell:
        script("shard")


rule matrix:
    """Join the shards."""
    input:
        earlier_steps("matrix"),
    output:
        "results/{name}/steps/matrix-{key}/finished",
    log:
        "results/{name}/steps/matrix-{key}/job.log",
    conda:
        CONDA
    threads: asked("matrix", "threads")
    resources:
        **resources_of("matrix"),
    params:
        step=folder_of_output,
    shell:
        script("matrix")


rule posterior:
    """Optimise each bound, and write the certificate."""
    input:
        earlier_steps("posterior"),
    output:
        "results/{name}/steps/posterior-{key}/finished",
    log:
        "results/{name}/steps/posterior-{key}/job.log",
    conda:
        CONDA
    threads: asked("posterior", "threads")
    resources:
        **resources_of("posterior"),
    params:
        step=folder_of_output,
    shell:
        script("posterior")


rule verdict:
    """Test the posterior on fresh environments, and draw the plot and the film."""
    input:
        earlier_steps("verdict"),
    output:
        "results/{name}/steps/verdict-{key}/finished",
    log:
        "results/{name}/steps/verdict-{key}/job.log",
    conda:
        CONDA
    threads: asked("verdict", "threads")
    resources:
        **resources_of("verdict"),
    params:
        step=folder_of_output,
    shell:
        script("verdict")
