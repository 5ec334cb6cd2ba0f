# Evolving a policy. The champion's test is the `evaluate` of learning.smk.


rule evolve:
    """Run the generations, on workers or MPI ranks."""
    input:
        files=PADDOCK.files,
    output:
        model="results/store/{step}/outputs/model_final.npz",
        best_model="results/store/{step}/outputs/model_best.npz",
        history="results/store/{step}/outputs/training.csv",
        result="results/store/{step}/outputs/result.json",
    log:
        "results/store/{step}/job.log",
    wildcard_constraints:
        step="evolve-[^/]+",
    conda:
        PADDOCK.conda
    threads: PADDOCK.threads
    resources:
        **PADDOCK.resources,
    shell:
        PADDOCK.run("evolve.py")
