# PPO on a bird's-eye view that is small enough for two cores: 26 m ahead and 15 to each side.
defaults:
  - PPO_000
  - _self_

task:
  observation: birds_eye
  birds_eye: {size_px: 36, px_per_m: 1.2, behind_px: 5}
pool: {envs: 128, chunk_size: 64}
algo:
  total_samples: 6_000_000
  learning_rate: 1.5e-3
  minibatches: 16
  discount: 0.995
  normalise_rewards: true
  network:
    convolutions: [[16, 4, 4], [32, 3, 2]]
    number_sizes: [32]
    joint_sizes: [128]
    hidden_sizes: [64]
    layer_norm: true
    normalise_inputs: true
