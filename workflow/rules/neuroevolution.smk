# Evolving a policy. The champion's test is the `evaluate` of learning.smk.

step_rule(
    "evolve",
    "paddock.runtime.parallel.job:work_in_parallel",
    "Run the generations, on workers or MPI ranks.",
)
