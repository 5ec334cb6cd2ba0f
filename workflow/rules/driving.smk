# Driving RL: routes per town, and two rule-based drivers to compare the policy with.


# These take less time than the start of a SLURM job.
localrules:
    download_town,
    routes,


rule download_town:
    """Fetch one of CARLA's towns or a route file for them, and check its hash."""
    output:
        result="results/towns/{step}/outputs/result.json",
    log:
        "results/towns/{step}/job.log",
    wildcard_constraints:
        step="[^/]+",
    conda:
        PADDOCK.conda
    threads: 1
    resources:
        mem_mb=200,
        runtime=10,
    shell:
        PADDOCK.run("download_town.py")


rule routes:
    """Read one town, and generate, densify or adopt its routes."""
    input:
        town=PADDOCK.earlier("town"),
        route_file=PADDOCK.earlier("route_file"),
        files=PADDOCK.files,
    output:
        routes="results/routes/{step}/outputs/routes.npy",
        waypoints="results/routes/{step}/outputs/waypoints.npy",
        result="results/routes/{step}/outputs/result.json",
    log:
        "results/routes/{step}/job.log",
    wildcard_constraints:
        step="[^/]+",
    conda:
        PADDOCK.conda
    threads: 1
    resources:
        mem_mb=2000,
        runtime=120,
        login_cores=1,
    shell:
        PADDOCK.run("routes.py")


rule baselines:
    """Score the expert and the blind follower on the same routes."""
    input:
        routes=PADDOCK.earlier("routes"),
        users_server=PADDOCK.awaited,
        files=PADDOCK.files,
    output:
        expert="results/store/{step}/outputs/expert_records.json",
        blind="results/store/{step}/outputs/blind_records.json",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="baselines-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("baselines.py", supervised_as="baselines")
