# ES_claims, too short to learn.
defaults: [ES_claims]

strategy: {population: 24}
evolution: {generations: 2, validation_episodes: 8}
evaluation: {episodes: 10}
sweep:
  seeds: [0, 1]
  differs: Two generations, which test only that the suite runs.
