# @package _global_
# Tuned on the built-in town Hazel, for two cores.
algo:
  total_samples: 3_000_000
  rollout_steps: 128
  buffer_size: 1_000_000
  batch_size: 512
  warm_up_samples: 20_000
  gradient_steps_per_sample: 0.015625 # One for each 64.
  learning_rate: 1.0e-3
  discount: 0.99
  target_rate: 0.01
  actor_every: 2
  return_steps: 5
  # A step pays about 0.1, which the usual 1.0 would drown.
  temperature: 0.01
  network:
    hidden_sizes: [128, 128]

pool: {envs: 128, chunk_size: 128}
