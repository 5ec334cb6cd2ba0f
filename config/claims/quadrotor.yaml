# @package sweep.claims
# Veer and Majumdar (2020). The figures are computed from their published cost matrices.
holds:
  claim: "PAC-Bayes: the quadrotor's bound is above its cost in fresh environments."
  published: [0.2111, 0.1843]
  arm: 4000
  metric: bound
  minus: {metric: test_cost}
  above: 0
tightens:
  claim: "PAC-Bayes: its bound is lower from 4,000 environments than from 500."
  published: [0.2111, 0.2819]
  arm: 4000
  minus: {arm: 500}
  below: 0
