# Training and evaluation, for every study that learns a policy.

step_rule("train", "paddock.algos.job:train", "Run simulators and a learner.")
step_rule("evaluate", "paddock.algos.job:evaluate", "Score the policy, and plot its learning.")
