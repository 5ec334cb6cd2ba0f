# @package _global_
# A starting point for tasks with a few dozen inputs.
algo:
  total_samples: 100_000
  rollout_steps: 125
  minibatches: 4
  epochs: 10
  learning_rate: 1.0e-3
  entropy_weight: 0.0
  normalise_rewards: true
  network: {continuous_head: gaussian, normalise_inputs: true}

pool: {envs: 8, chunk_size: 4}
