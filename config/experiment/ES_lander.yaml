# CMA-ES lands on the moon, on two cores. It needs the extra box2d.
defaults:
  - ES_base
  - _self_
  - override strategy: cma_es

env: {id: LunarLanderContinuous-v3}
policy: {hidden_sizes: [8]}
strategy: {population: 32}
evolution:
  generations: 150
  episodes: 3
  chunk_size: 3
  target_return: 235
  validation_episodes: 60
