# @package _global_
pool: {envs: 128, chunk_size: 64}
