# Evolving bodies, a generation at a time.

from paddock.morphology.plan import plan as plan_morphology

STUDIES["morphology"] = plan_morphology


# They take seconds, less than the start of a SLURM job.
localrules:
    founders,
    selection,
    generation,
    ranking,


rule founders:
    """Draw bodies, and drop the look-alikes."""
    input:
        earlier_steps("founders"),
    output:
        "results/{name}/steps/founders-{key}/finished",
    log:
        "results/{name}/steps/founders-{key}/job.log",
    conda:
        CONDA
    threads: asked("founders", "threads")
    resources:
        **resources_of("founders"),
    params:
        step=folder_of_output,
    shell:
        script("founders")


rule selection:
    """Hold a generation's tournaments, and mutate the winners."""
    input:
        earlier_steps("selection"),
    output:
        "results/{name}/steps/selection-{key}/finished",
    log:
        "results/{name}/steps/selection-{key}/job.log",
    conda:
        CONDA
    threads: asked("selection", "threads")
    resources:
        **resources_of("selection"),
    params:
        step=folder_of_output,
    shell:
        script("selection")


rule lifetimes:
    """Let a group of bodies learn. Their files are undeclared, so that a rerun keeps them."""
    input:
        earlier_steps("lifetimes"),
    output:
        "results/{name}/steps/lifetimes-{key}/finished",
    log:
        "results/{name}/steps/lifetimes-{key}/job.log",
    conda:
        CONDA
    threads: asked("lifetimes", "threads")
    resources:
        **resources_of("lifetimes"),
    params:
        step=folder_of_output,
    shell:
        script("lifetimes")


rule generation:
    """Sum up a generation's lifetimes."""
    input:
        earlier_steps("generation"),
    output:
        "results/{name}/steps/generation-{key}/finished",
    log:
        "results/{name}/steps/generation-{key}/job.log",
    conda:
        CONDA
    threads: asked("generation", "threads")
    resources:
        **resources_of("generation"),
    params:
        step=folder_of_output,
    shell:
        script("generation")


rule ranking:
    """Find the best bodies of all generations."""
    input:
        earlier_steps("ranking"),
    output:
        "results/{name}/steps/ranking-{key}/finished",
    log:
        "results/{name}/steps/ranking-{key}/job.log",
    conda:
        CONDA
    threads: asked("ranking", "threads")
    resources:
        **resources_of("ranking"),
    params:
        step=folder_of_output,
    shell:
        script("ranking")


rule survey:
    """Write the headline numbers, the pictures and the films."""
    input:
        earlier_steps("survey"),
    output:
        "results/{name}/steps/survey-{key}/finished",
    log:
        "results/{name}/steps/survey-{key}/job.log",
    conda:
        CONDA
    threads: asked("survey", "threads")
    resources:
        **resources_of("survey"),
    params:
        step=folder_of_output,
    shell:
        script("survey")
