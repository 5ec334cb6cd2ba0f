# @package sweep.claims
# Veer and Majumdar (2020).
holds:
  claim: "PAC-Bayes: the minitaur's bound is above its cost in fresh environments."
  metric: bound
  minus: {metric: test_cost}
  above: 0
