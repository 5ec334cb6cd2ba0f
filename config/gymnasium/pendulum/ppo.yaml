# @package _global_
# With tanh, a longer trace or no entropy, some seeds fail to swing up from the very bottom.
algo:
  gae_lambda: 0.8
  entropy_weight: 0.01
  network: {activation: relu}
