# Every step of NEAT_000, too short to learn. Its networks are recurrent, and see no velocities.
defaults: [NEAT_000]

env: {hide: velocities}
policy: {recurrent: true}
strategy: {population: 30}
evolution: {generations: 6, chunk_size: 5, validation_episodes: 8, save_every: 3}
evaluation: {episodes: 10}
