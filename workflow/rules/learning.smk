# Training and evaluation, for every study that learns a policy.

from paddock.experiment.settings import SiteSettings
from paddock.learners.settings import parse_algo


def training_threads(wildcards):
    step = own_step("train", wildcards)
    chunks, algo = len(step.context["chunks"]), parse_algo(step.settings["algo"])
    ranks = algo.rank_count(chunks)
    workers = SiteSettings.parse(step.context["site"]).workers_for(chunks, chunks, ranks)
    return max(workers, ranks * algo.threads)


rule train:
    """Run simulators and a learner. Checkpoints are undeclared, so that a failure keeps them."""
    input:
        earlier_steps("train"),
    output:
        "results/{name}/steps/train-{key}/finished",
    log:
        "results/{name}/steps/train-{key}/job.log",
    threads: training_threads
    resources:
        mem_mb=3000,
        runtime=1440,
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
    threads: 1
    resources:
        mem_mb=1500,
        runtime=60,
    params:
        step=folder_of_output,
    shell:
        script("evaluate")
