# @package _global_
# Tuned on the built-in town Hazel, for two cores.
algo:
  total_samples: 5_000_000
  rollout_steps: 64
  minibatches: 8
  epochs: 2
  learning_rate: 3.0e-3
  # With CaRL's 0.99 the policy hurries, and runs more lights.
  discount: 0.997
  gae_lambda: 0.95
  clip_range: 0.2
  entropy_weight: 0.0
  threads: 2
  network:
    hidden_sizes: [128, 64]
    activation: relu
    continuous_head: beta

pool: {envs: 512, chunk_size: 128}
