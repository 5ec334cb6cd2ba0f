# @package sweep.claims
# Chand, Veer and Poulakakis (2022).
holds:
  claim: "PAC-Bayes: the biped's bound is above its cost in fresh environments."
  metric: bound
  minus: {metric: test_cost}
  above: 0
