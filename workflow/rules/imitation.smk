# Collecting camera data, and rounds of imitation learning on it.

from paddock.imitation.plan import plan as plan_collection
from paddock.imitation.rounds import plan as plan_imitation

STUDIES["collection"] = plan_collection
STUDIES["imitation"] = plan_imitation


# They take seconds, less than the start of a SLURM job.
localrules:
    buffer,
    sum_up_round,
    compare,


rule collect:
    """Record a range of episodes. They are undeclared, so that a rerun fills only the gaps."""
    input:
        earlier_steps("collect"),
    output:
        "results/{name}/steps/collect-{key}/finished",
    log:
        "results/{name}/steps/collect-{key}/job.log",
    conda:
        CONDA
    threads: asked("collect", "threads")
    resources:
        **resources_of("collect"),
    params:
        step=folder_of_output,
    shell:
        script("collect")


rule inventory:
    """Hash and count a dataset's episodes, and draw its contact sheet."""
    input:
        earlier_steps("inventory"),
    output:
        "results/{name}/steps/inventory-{key}/finished",
    log:
        "results/{name}/steps/inventory-{key}/job.log",
    conda:
        CONDA
    threads: asked("inventory", "threads")
    resources:
        **resources_of("inventory"),
    params:
        step=folder_of_output,
    shell:
        script("inventory")


rule samples:
    """Decode a dataset once, at the network's size."""
    input:
        earlier_steps("samples"),
    output:
        "results/{name}/steps/samples-{key}/finished",
    log:
        "results/{name}/steps/samples-{key}/job.log",
    conda:
        CONDA
    threads: asked("samples", "threads")
    resources:
        **resources_of("samples"),
    params:
        step=folder_of_output,
    shell:
        script("samples")


rule buffer:
    """Pick a round's frames, and update the replay buffer."""
    input:
        earlier_steps("buffer"),
    output:
        "results/{name}/steps/buffer-{key}/finished",
    log:
        "results/{name}/steps/buffer-{key}/job.log",
    conda:
        CONDA
    threads: asked("buffer", "threads")
    resources:
        **resources_of("buffer"),
    params:
        step=folder_of_output,
    shell:
        script("buffer")


rule imitate:
    """Train a policy on a replay buffer."""
    input:
        earlier_steps("imitate"),
    output:
        "results/{name}/steps/imitate-{key}/finished",
    log:
        "results/{name}/steps/imitate-{key}/job.log",
    conda:
        CONDA
    threads: asked("imitate", "threads")
    resources:
        **resources_of("imitate"),
    params:
        step=folder_of_output,
    shell:
        script("imitate")


rule nocrash:
    """Drive the suite with one driver."""
    input:
        earlier_steps("nocrash"),
    output:
        "results/{name}/steps/nocrash-{key}/finished",
    log:
        "results/{name}/steps/nocrash-{key}/job.log",
    conda:
        CONDA
    threads: asked("nocrash", "threads")
    resources:
        **resources_of("nocrash"),
    params:
        step=folder_of_output,
    shell:
        script("nocrash")


rule sum_up_round:
    """Sum up how each method stands after a round."""
    input:
        earlier_steps("round"),
    output:
        "results/{name}/steps/round-{key}/finished",
    log:
        "results/{name}/steps/round-{key}/job.log",
    conda:
        CONDA
    threads: asked("round", "threads")
    resources:
        **resources_of("round"),
    params:
        step=folder_of_output,
    shell:
        script("round")


rule compare:
    """Write the table, the plot and the contact sheet."""
    input:
        earlier_steps("compare"),
    output:
        "results/{name}/steps/compare-{key}/finished",
    log:
        "results/{name}/steps/compare-{key}/job.log",
    conda:
        CONDA
    threads: asked("compare", "threads")
    resources:
        **resources_of("compare"),
    params:
        step=folder_of_output,
    shell:
        script("compare")
