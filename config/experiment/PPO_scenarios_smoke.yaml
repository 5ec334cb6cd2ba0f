# Every step of PPO_scenarios, too short to learn anything.
defaults:
  - PPO_scenarios
  - _self_

algo:
  total_samples: 4096
  threads: 1
pool: {envs: 32, chunk_size: 32}
car: {randomise: 0.1}
training:
  towns: [Aspen]
  routes: {count: 1}
evaluation:
  towns: [Rowan]
  routes: {count: 1}
  film_s: 2
