# @package _global_
defaults:
  - /algo: ppo
  - optional tuned: ${algo}
  - _self_

study: morphology
