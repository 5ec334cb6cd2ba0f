# @package _global_
pool: {envs: 1, chunk_size: 1}
