# The CARLA leaderboard: its own evaluator scores an agent, in a job for each route.


# These take less time than the start of a SLURM job.
localrules:
    export,
    merge,


rule export:
    """Write a driving policy as a leaderboard agent."""
    input:
        model=PADDOCK.earlier("model"),
        files=PADDOCK.files,
    output:
        agent="results/store/{step}/outputs/agent.py",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="export-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("export.py")


rule route:
    """Drive one route once, with the user's evaluator and a server of its own."""
    input:
        agent=PADDOCK.earlier("agent"),
        files=PADDOCK.files,
    output:
        record="results/store/{step}/outputs/record.json",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="route-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("drive_route.py")


rule merge:
    """Merge the routes' records into the leaderboard's result file."""
    input:
        routes=PADDOCK.earlier("routes"),
        files=PADDOCK.files,
    output:
        records="results/store/{step}/outputs/records.json",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="merge-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("merge.py")
