# Every step of ES_000, too short to learn.
defaults: [ES_000]

strategy: {population: 24}
evolution: {generations: 6, chunk_size: 4, validation_episodes: 8, save_every: 3}
evaluation: {episodes: 10}
