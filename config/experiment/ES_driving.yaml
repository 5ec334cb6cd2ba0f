# paddock's driving task: evolve in one town, and test in another.
defaults:
  - ES_base
  - _self_
  - override strategy: openai_es

env:
  id: paddock.driving:paddock/Driving-v0
  arguments: {town: Alder}
  max_episode_steps: 600
policy: {hidden_sizes: [16]}
strategy: {population: 64, mirrored: true, sigma: 0.1, learning_rate: 0.03}
evolution: {generations: 100, episodes: 4, chunk_size: 17, validation_episodes: 34}
evaluation:
  arguments: {town: Maple}
