# PPO in four built-in towns, scored in a fifth.
defaults:
  - site: local
  - driving: default
  - algo: ppo
  - _self_

seed: 0
