# Bodies evolve to run on flat ground, with lifetimes short enough for two cores.
defaults:
  - site: local
  - morphology: default
  - _self_

seed: 0
world: FT
evolution: {founders: 40, generations: 8, children: 10, lag: 1, bodies_per_job: 5}
selection: {tournament: aging, entrants: 8}
lifetime: {envs: 32, max_episode_steps: 250, evaluation_episodes: 8}
algo:
  total_samples: 80_000
  rollout_steps: 32
  minibatches: 2
  epochs: 6
  learning_rate: 4.0e-3
  entropy_weight: 0
retraining: {bodies: 20, best: 5}
# Of the eight test tasks, these can be learnt in so short a lifetime.
transfer: {tasks: [patrol, point_navigation, incline], bodies: 3}
