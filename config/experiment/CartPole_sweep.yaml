# Two learning rates, with three seeds each.
defaults: [CartPole]

algo: {total_samples: 30_000}
sweep:
  seeds: [0, 1, 2]
  vary:
    algo.learning_rate: [1.0e-4, 1.0e-3]
