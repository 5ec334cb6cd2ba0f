# The user's own programs, such as a CaRL checkout. Routes come from driving.smk.


rule programs:
    """Start groups of commands, and heal them until one group has finished."""
    input:
        routes=PADDOCK.earlier("routes"),
        files=PADDOCK.files,
    output:
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="programs-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("programs.py")


rule outputs:
    """Take the files and numbers that the programs have made."""
    input:
        programs=PADDOCK.earlier("programs"),
        files=PADDOCK.files,
    output:
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="outputs-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("outputs.py")
