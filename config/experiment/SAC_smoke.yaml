# Every step of SAC_000, too short to learn anything.
defaults:
  - PPO_smoke
  - override /algo: sac
  - _self_

algo:
  total_samples: 16_384
  rollout_steps: 32
  buffer_size: 8192
  batch_size: 64
  warm_up_samples: 1024
