# Driving RL: routes per town, and two rule-based drivers to compare the policy with.

from paddock.driving.plan import plan as plan_driving

STUDIES["driving"] = plan_driving


# They take seconds, less than the start of a SLURM job, which may have no network either.
localrules:
    download_town,
    routes,


rule download_town:
    """Fetch one of CARLA's towns, and check its hash."""
    output:
        "results/towns/{town}-{key}/finished",
    log:
        "results/towns/{town}-{key}/job.log",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=200,
        runtime=10,
    params:
        step=folder_of_output,
    shell:
        script("download_town")


def town_of_routes(wildcards):
    step = Step.load(Path(f"results/routes/{wildcards.town}-{wildcards.key}"))
    return ancient(markers_of(step.after.get("town", [])))


rule routes:
    """Read one town, and generate, densify or adopt its routes."""
    input:
        town_of_routes,
    output:
        "results/routes/{town}-{key}/finished",
    log:
        "results/routes/{town}-{key}/job.log",
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=2000,
        runtime=120,
        login_cores=1,
    params:
        step=folder_of_output,
    shell:
        script("routes")


rule baselines:
    """Score the expert and the blind follower on the same routes."""
    input:
        earlier_steps("baselines"),
    output:
        "results/{name}/steps/baselines-{key}/finished",
    log:
        "results/{name}/steps/baselines-{key}/job.log",
    conda:
        CONDA
    threads: asked("baselines", "threads")
    resources:
        **resources_of("baselines"),
    params:
        step=folder_of_output,
    shell:
        script("baselines")
