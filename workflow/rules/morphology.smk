# Evolving bodies, a generation at a time.


# These take less time than the start of a SLURM job.
localrules:
    founders,
    selection,
    generation,
    ranking,


rule founders:
    """Draw bodies, and drop the look-alikes."""
    input:
        earlier=PADDOCK.earlier("earlier"),
        files=PADDOCK.files,
    output:
        bodies="results/store/{step}/outputs/bodies.json",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="founders-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("founders.py")


rule selection:
    """Hold a generation's tournaments, and mutate the winners."""
    input:
        pool=PADDOCK.earlier("pool"),
        arrivals=PADDOCK.earlier("arrivals"),
        files=PADDOCK.files,
    output:
        bodies="results/store/{step}/outputs/bodies.json",
        pool="results/store/{step}/outputs/pool.json",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="selection-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("selection.py")


rule lifetimes:
    """Let a group of bodies learn. The result lists each body's model and scores."""
    input:
        bodies=PADDOCK.earlier("bodies"),
        files=PADDOCK.files,
    output:
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="lifetimes-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("lifetimes.py")


rule generation:
    """Sum up a generation's lifetimes."""
    input:
        lifetimes=PADDOCK.earlier("lifetimes"),
        files=PADDOCK.files,
    output:
        summary="results/store/{step}/outputs/generation.json",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="generation-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("generation.py")


rule ranking:
    """Find the best bodies of all generations, or order those by their retrainings."""
    input:
        generations=PADDOCK.earlier("generations"),
        candidates=PADDOCK.earlier("ranking"),
        retrained=PADDOCK.earlier("retrained"),
        files=PADDOCK.files,
    output:
        bodies="results/store/{step}/outputs/bodies.json",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="ranking-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("ranking.py")


rule survey:
    """Write the headline numbers, the pictures and the videos."""
    input:
        generations=PADDOCK.earlier("generations"),
        ranking=PADDOCK.earlier("ranking"),
        retrained=PADDOCK.earlier("founders", "last generation", "best", "champion"),
        transfer=PADDOCK.earlier("transfer"),
        files=PADDOCK.files,
    output:
        records="results/store/{step}/outputs/records.json",
        video="results/store/{step}/outputs/champion.gif",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="survey-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("survey.py", supervised_as="evaluator")
