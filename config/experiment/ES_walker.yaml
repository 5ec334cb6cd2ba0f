# simple-es's bipedalwalker. It needs the extra box2d.
defaults:
  - ES_base
  - _self_
  - override strategy: simple_genetic

env: {id: BipedalWalker-v3, max_episode_steps: 300}
strategy: {population: 120, elites: 10, sigma: 2, sigma_decay: 0.999}
evolution: {generations: 10_000}
