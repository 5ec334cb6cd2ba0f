# Certificates: a prior, a cost matrix in shards, a posterior, and its test.


# These take less time than the start of a SLURM job.
localrules:
    matrix,
    posterior,


rule prior:
    """Learn the prior, on workers or MPI ranks."""
    input:
        files=PADDOCK.files,
    output:
        prior="results/store/{step}/outputs/prior.npz",
        history="results/store/{step}/outputs/training.csv",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="prior-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("prior.py")


rule policies:
    """Draw the policies from a prior, and store them."""
    input:
        prior=PADDOCK.earlier("prior"),
        files=PADDOCK.files,
    output:
        policies="results/store/{step}/outputs/policies.npy",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="policies-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("policies.py", supervised_as="policies")


rule shard:
    """Roll out every policy in a block of environments."""
    input:
        policies=PADDOCK.earlier("policies"),
        files=PADDOCK.files,
    output:
        costs="results/store/{step}/outputs/costs.npy",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="shard-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("shard.py")


rule matrix:
    """Join the shards."""
    input:
        policies=PADDOCK.earlier("policies"),
        shards=PADDOCK.earlier("shards"),
        files=PADDOCK.files,
    output:
        costs="results/store/{step}/outputs/costs.npy",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="matrix-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("matrix.py")


rule posterior:
    """Optimise each bound, and write the certificate."""
    input:
        policies=PADDOCK.earlier("policies"),
        matrix=PADDOCK.earlier("matrix"),
        files=PADDOCK.files,
    output:
        certificate="results/store/{step}/outputs/certificate.json",
        posterior="results/store/{step}/outputs/posterior.npy",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="posterior-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("posterior.py")


rule verdict:
    """Test the posterior on fresh environments, and draw the plot and the video."""
    input:
        policies=PADDOCK.earlier("policies"),
        matrix=PADDOCK.earlier("matrix"),
        posterior=PADDOCK.earlier("posterior"),
        shards=PADDOCK.earlier("tests", "untrained"),
        files=PADDOCK.files,
    output:
        test="results/store/{step}/outputs/test.json",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="verdict-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("verdict.py", supervised_as="evaluator")
