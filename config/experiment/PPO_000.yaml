# PPO in four built-in towns, scored in a fifth.
defaults:
  - site: local
  - algo: ppo
  - driving: default
  - optional driving/tuned: ${algo}
  - _self_

seed: 0
