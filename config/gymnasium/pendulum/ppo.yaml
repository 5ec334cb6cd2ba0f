# @package _global_
# With tanh, or a longer trace, some seeds never learn to swing up from the very bottom.
algo:
  gae_lambda: 0.8
  network: {activation: relu}
