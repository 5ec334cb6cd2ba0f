# Collecting camera data, and rounds of imitation learning on it. Routes come from driving.smk.


# These take less time than the start of a SLURM job.
localrules:
    buffer,
    round,
    compare,


rule collect:
    """Record a range of episodes. They are work that a failure must not delete, so no outputs."""
    input:
        routes=PADDOCK.earlier("routes"),
        policy=PADDOCK.earlier("policy"),
        files=PADDOCK.files,
    output:
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="collect-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("collect.py")


rule inventory:
    """Hash and count a dataset's episodes, and draw its contact sheet."""
    input:
        routes=PADDOCK.earlier("routes"),
        policy=PADDOCK.earlier("policy"),
        collectors=PADDOCK.awaited,
        files=PADDOCK.files,
    output:
        episodes="results/store/{step}/outputs/episodes.json",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="inventory-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("inventory.py")


rule samples:
    """Decode a dataset once, at the network's size."""
    input:
        inventory=PADDOCK.earlier("inventory"),
        files=PADDOCK.files,
    output:
        images="results/store/{step}/outputs/images.bin",
        labels="results/store/{step}/outputs/labels.bin",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="samples-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("samples.py")


rule buffer:
    """Pick a round's frames, and update the replay buffer."""
    input:
        samples=PADDOCK.earlier("samples"),
        buffer=PADDOCK.earlier("buffer"),
        files=PADDOCK.files,
    output:
        buffer="results/store/{step}/outputs/buffer.npy",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="buffer-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("buffer.py")


rule imitate:
    """Train a policy on a replay buffer."""
    input:
        samples=PADDOCK.earlier("samples"),
        buffer=PADDOCK.earlier("buffer"),
        policy=PADDOCK.earlier("policy"),
        files=PADDOCK.files,
    output:
        model="results/store/{step}/outputs/model_final.pth",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="imitate-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("imitate.py")


rule nocrash:
    """Drive the suite with one driver."""
    input:
        routes=PADDOCK.earlier("routes"),
        policy=PADDOCK.earlier("policy"),
        files=PADDOCK.files,
    output:
        records="results/store/{step}/outputs/records.json",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="nocrash-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("nocrash.py")


rule round:
    """Sum up how each method stands after a round."""
    input:
        methods=PADDOCK.earlier(),
        files=PADDOCK.files,
    output:
        summary="results/store/{step}/outputs/round.json",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="round-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("round.py")


rule compare:
    """Rank the methods, and draw the plot and the contact sheet."""
    input:
        rounds=PADDOCK.earlier("rounds"),
        references=PADDOCK.earlier("expert", "blind"),
        validation=PADDOCK.earlier("validation"),
        ensembles=PADDOCK.earlier("ensembles"),
        files=PADDOCK.files,
    output:
        model="results/store/{step}/outputs/model_final.pth",
        records="results/store/{step}/outputs/records.json",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="compare-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("compare.py")
