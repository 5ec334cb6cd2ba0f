# Every step of PPO_000, too short to learn anything.
defaults:
  - PPO_000
  - _self_

algo:
  total_samples: 32_768
  threads: 1
pool: {envs: 32, chunk_size: 8}
training:
  towns: [Alder]
  routes: {count: 4, length_m: 200}
evaluation:
  towns: [Hazel]
  routes: {count: 4, length_m: 200}
  film_s: 5
