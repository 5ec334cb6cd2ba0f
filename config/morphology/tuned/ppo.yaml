# @package _global_
# The learner of Gupta et al. (2021).
algo:
  total_samples: 5_000_000
  rollout_steps: 128
  minibatches: 8
  epochs: 4
  learning_rate: 3.0e-4
  value_clip_range: 0.2
  entropy_weight: 0.01
  max_kl: 0.2
  normalise_rewards: true
  network:
    hidden_sizes: [64, 64]
    merge_sizes: [64]
    continuous_head: gaussian
    normalise_inputs: proprioception
