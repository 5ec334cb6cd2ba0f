# pyNeat's cartpole, without velocities, on neat-python.
defaults:
  - ES_base
  - _self_
  - override strategy: neat

env: {hide: velocities}
policy: {recurrent: true}
strategy:
  population: 500
  elites: 5
  mutate_sigma: 1
  mutate_weight: 0.3
  add_node: 0.2
  add_link: 0.2
  delete_node: 0
  delete_link: 0
  weight_coefficient: 0.4
evolution: {generations: 10_000, chunk_size: 50, target_return: 498}
