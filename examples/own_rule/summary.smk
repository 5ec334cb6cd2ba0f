rule summary:
    """One metric of several experiments, side by side."""
    input:
        expand("results/{name}/metrics.json", name=["CartPole", "ES_000"]),
    output:
        "results/summary/returns.csv",
    params:
        metric="test_return",
    script:
        "../scripts/summary.py"
