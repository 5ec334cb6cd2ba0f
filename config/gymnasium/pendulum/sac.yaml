# @package _global_
algo: {learning_rate: 3.0e-3}
