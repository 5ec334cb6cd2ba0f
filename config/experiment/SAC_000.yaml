# PPO_000's task, learnt by SAC.
defaults:
  - PPO_000
  - override /algo: sac
