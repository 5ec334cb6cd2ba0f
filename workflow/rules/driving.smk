# Driving RL: routes per town, then training, then evaluation beside two rule-based drivers.

from paddock.driving.plan import plan as plan_driving
from paddock.experiment.settings import SiteSettings
from paddock.pool.settings import PoolSettings

STUDIES["driving"] = plan_driving


def driving_step(kind, wildcards):
    return Step.load(Path(f"results/{wildcards.name}/steps/{kind}-{wildcards.key}"))


def routes_for(kind):
    """Routes are `ancient`: their folder's name fixes their content, so age means nothing."""

    def inputs(wildcards):
        step = driving_step(kind, wildcards)
        return ancient(markers_of([*step.after["routes"], *step.context.get("wait_for", [])]))

    return inputs


def training_threads(wildcards):
    step = driving_step("train", wildcards)
    chunks = PoolSettings.parse(step.settings["pool"]).chunks
    workers = SiteSettings.parse(step.context["site"]).workers_for(chunks, cores=chunks)
    return max(workers, step.settings["algo"]["threads"])


rule routes:
    """Read one town, and generate, densify or adopt its routes."""
    output:
        "results/routes/{town}-{key}/finished",
    log:
        "results/routes/{town}-{key}/job.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=120,
    params:
        step=folder_of_output,
    shell:
        script("routes")


rule train:
    """Run simulators and a learner. Checkpoints are undeclared, so that a failure keeps them."""
    input:
        routes_for("train"),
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
    """Score the policy by the leaderboard's rules, plot its learning curve and film a drive."""
    input:
        routes=routes_for("evaluate"),
        model=lambda wildcards: markers_of(driving_step("evaluate", wildcards).after["train"]),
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


rule baselines:
    """Score the expert and the blind follower on the same routes."""
    input:
        routes_for("baselines"),
    output:
        "results/{name}/steps/baselines-{key}/finished",
    log:
        "results/{name}/steps/baselines-{key}/job.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=60,
    params:
        step=folder_of_output,
    shell:
        script("baselines")
