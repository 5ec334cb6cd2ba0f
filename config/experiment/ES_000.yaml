# A GRU learns to balance a pole whose velocities it cannot see.
defaults: [ES_base]

env: {hide: velocities}
policy: {recurrent: true}
evolution:
  generations: 500
  episodes: 5
  chunk_size: 49
  target_return: 498
  validation_episodes: 196
