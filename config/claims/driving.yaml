# @package sweep.claims
# CaRL (Jaeger et al. 2025). The figures are driving scores.
roach_collapses:
  claim: "CaRL: with Roach's reward, the score collapses as the minibatch grows from 256 to 1,024."
  published: [2, 34]
  arm: Roach 1024
  minus: {arm: Roach 256}
  below: -10
carl_rises:
  claim: "CaRL: with its own reward, the score rises as the minibatch grows from 256 to 1,024."
  published: [38, 21]
  arm: CaRL 1024
  minus: {arm: CaRL 256}
  above: 0
more_samples:
  claim: "CaRL: 30 times as many samples, in larger batches, raise the score."
  published: [64, 31]
  arm: CaRL longer
  minus: {arm: CaRL 1024}
  above: 0
