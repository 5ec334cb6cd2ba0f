# @package _global_
# A starting point for tasks with a few dozen inputs.
algo:
  total_samples: 20_000
  rollout_steps: 250
  warm_up_samples: 500
  learning_rate: 1.0e-3

pool: {envs: 1, chunk_size: 1}
