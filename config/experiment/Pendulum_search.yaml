# From settings that learn nothing, search for some that swing the pendulum up.
defaults: [Pendulum]

algo:
  total_samples: 100_000
  learning_rate: 1.0e-5
  discount: 0.5
  gae_lambda: 0.5
  epochs: 1
sweep:
  search:
    trials: 30
    space:
      algo.learning_rate: {low: 1.0e-5, high: 3.0e-2, log: true}
      algo.discount: {low: 0.5, high: 0.999}
      algo.gae_lambda: {low: 0.5, high: 1.0}
      algo.epochs: {low: 1, high: 12}
      algo.network.activation: [tanh, relu]
