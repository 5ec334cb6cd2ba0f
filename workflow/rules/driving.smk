# Driving RL: routes per town, and two rule-based drivers to compare the policy with.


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
        script("step", "--shared", "--work", "paddock.driving.maps.downloads:download_town")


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
        script("step", "--shared", "--work", "paddock.driving.routes.job:make_routes")


step_rule(
    "baselines",
    "paddock.studies.driving.baselines:score_baselines",
    "Score the expert and the blind follower on the same routes.",
    supervised_as="baselines",
)
