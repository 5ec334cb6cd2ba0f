# NEAT learns to balance a pole.
defaults:
  - ES_base
  - _self_
  - override strategy: neat

evolution:
  generations: 100
  chunk_size: 75
  target_return: 498
  validation_episodes: 150
