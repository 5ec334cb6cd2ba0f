# The user's own programs, such as a CaRL checkout.

from paddock.programs.plan import plan as plan_programs

STUDIES["programs"] = plan_programs


rule programs:
    """Start groups of commands, and heal them until one group has finished."""
    input:
        earlier_steps("programs"),
    output:
        "results/{name}/steps/programs-{key}/finished",
    log:
        "results/{name}/steps/programs-{key}/job.log",
    conda:
        CONDA
    threads: asked("programs", "threads")
    resources:
        **resources_of("programs"),
    params:
        step=folder_of_output,
    shell:
        script("programs")


rule outputs:
    """Take the files and numbers that the programs have made."""
    input:
        earlier_steps("outputs"),
    output:
        "results/{name}/steps/outputs-{key}/finished",
    log:
        "results/{name}/steps/outputs-{key}/job.log",
    conda:
        CONDA
    threads: asked("outputs", "threads")
    resources:
        **resources_of("outputs"),
    params:
        step=folder_of_output,
    shell:
        script("outputs")
