# Bodies evolve to run on flat ground, with lifetimes short enough for two cores.
defaults:
  - site: local
  - morphology: default
  - _self_

seed: 0
world: FT
evolution: {founders: 32, generations: 8, children: 12, lag: 1, bodies_per_job: 6}
selection: {tournament: aging, window: 24, entrants: 4}
lifetime: {envs: 32, episode_steps: 250, evaluation_episodes: 8}
algo: {total_samples: 80_000, rollout_steps: 32, minibatches: 4, learning_rate: 2.0e-3, entropy_weight: 0, discount: 0.97}
retraining: {bodies: 32, best: 4}
transfer: {bodies: 1}
