# Training and evaluation, for every study that learns a policy.


rule train:
    """Run simulators and a learner. Checkpoints are no outputs, so they survive a failure."""
    input:
        routes=PADDOCK.earlier("routes", "validation_routes"),
        start=PADDOCK.earlier("init_from"),
        test_routes=PADDOCK.awaited,
        files=PADDOCK.files,
    output:
        model="results/store/{step}/outputs/model_final.pth",
        best_model="results/store/{step}/outputs/model_best.pth",
        history="results/store/{step}/outputs/training.csv",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="train-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("train.py")


rule evaluate:
    """Score the policy, and plot its learning."""
    input:
        routes=PADDOCK.earlier("routes"),
        policy=PADDOCK.earlier("train", "evolve", "model"),
        files=PADDOCK.files,
    output:
        records="results/store/{step}/outputs/records.json",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="evaluate-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("evaluate.py")
