# @package _global_
defaults:
  - optional /algo: ppo
  - optional tuned: ${algo}
  - _self_

study: morphology
