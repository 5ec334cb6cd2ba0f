# NEAT without velocities. The pole's angle is small, and biases as large as the weights drown it.
defaults: [NEAT_000]

env: {hide: velocities}
policy: {recurrent: true}
evolution: {chunk_size: 150}

sweep:
  seeds: [11, 12, 13, 14, 15]
  vary:
    strategy.bias_scale: [1, 0.01]
  baseline: 1
