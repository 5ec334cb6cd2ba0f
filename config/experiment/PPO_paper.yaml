# CaRL v1.1 (Jaeger et al. 2025), for 8 GPUs. docs/driving.md shows how to use its towns, and how
# to cut it down for a small machine.
defaults:
  - PPO_000
  - _self_

task:
  observation: birds_eye
  birds_eye: {size_px: 256, px_per_m: 2, behind_px: 100}
  reward: carl
training:
  routes: {count: 500, length_m: 1000, scenario_every_m: 100}
evaluation:
  routes: {scenario_every_m: 100}
pool: {envs: 256, chunk_size: 1}
algo:
  total_samples: 300_000_000
  ranks: 8
  threads: 1
  rollout_steps: 256
  minibatches: 4
  epochs: 3
  learning_rate: 2.5e-4
  discount: 0.99
  gae_lambda: 0.95
  clip_range: 0.1
  value_clip_range: 0.1
  normalise_advantages: true
  entropy_weight: 0.01
  value_weight: 0.5
  max_gradient_norm: 0.5
  network:
    convolutions: [[8, 5, 2], [16, 5, 2], [24, 5, 2], [32, 5, 2], [64, 3, 2], [128, 3, 1], [256, 3, 1]]
    number_sizes: [256, 256]
    joint_sizes: [512, 256]
    hidden_sizes: [256, 256]
    layer_norm: true
    orthogonal_weights: false
    activation: relu
    continuous_head: beta
