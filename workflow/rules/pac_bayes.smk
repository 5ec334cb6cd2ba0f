# Certificates: a prior, a cost matrix in shards, a posterior, and its test.

step_rule(
    "prior",
    "paddock.runtime.parallel.job:work_in_parallel",
    "Learn the prior, on workers or MPI ranks.",
)
step_rule(
    "policies",
    "paddock.studies.pac_bayes.policies:draw_policies",
    "Draw the policies from a prior, and store them.",
    supervised_as="policies",
)
step_rule(
    "shard",
    "paddock.studies.pac_bayes.jobs:fill",
    "Roll out every policy in a block of environments.",
)
step_rule(
    "matrix", "paddock.studies.pac_bayes.matrix:join_shards", "Join the shards.", is_brief=True
)
step_rule(
    "posterior",
    "paddock.studies.pac_bayes.certificate:choose_posterior",
    "Optimise each bound, and write the certificate.",
    is_brief=True,
)
step_rule(
    "verdict",
    "paddock.studies.pac_bayes.certificate:put_to_test",
    "Test the posterior on fresh environments, and draw the plot and the film.",
    supervised_as="evaluator",
)
