# Training and evaluation, for every study that learns a policy.


rule train:
    """Run simulators and a learner. Checkpoints are undeclared, so that a failure keeps them."""
    input:
        earlier_steps("train"),
    output:
        "results/{name}/steps/train-{key}/finished",
    log:
        "results/{name}/steps/train-{key}/job.log",
    conda:
        CONDA
    threads: asked("train", "threads")
    resources:
        **resources_of("train"),
    params:
        step=folder_of_output,
    shell:
        script("train")


rule evaluate:
    """Score the policy as its study does, and plot its learning curve."""
    input:
        earlier_steps("evaluate"),
    output:
        "results/{name}/steps/evaluate-{key}/finished",
    log:
        "results/{name}/steps/evaluate-{key}/job.log",
    conda:
        CONDA
    threads: asked("evaluate", "threads")
    resources:
        **resources_of("evaluate"),
    params:
        step=folder_of_output,
    shell:
        script("evaluate")
