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
