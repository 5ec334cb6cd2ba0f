# CaRL's recipe, as in PPO_paper, for one GPU of 80 GB and 16 cores. Not yet run on a GPU.
defaults:
  - PPO_paper
  - _self_

# Each of 16 workers has one chunk in each half of the worlds.
pool: {envs: 256, chunk_size: 8}
algo:
  ranks: 1
  # The batch takes 40 GiB of the GPU, which leaves room for 2,048 views at a time.
  accumulation_steps: 8
