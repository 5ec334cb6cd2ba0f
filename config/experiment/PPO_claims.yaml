# CaRL's claims, on two cores. PPO has the paper's settings, with a higher rate for the shorter runs.
defaults:
  - PPO_000
  - /claims: driving
  - _self_

training: {routes: {scenario_every_m: 100}}
evaluation: {routes: {scenario_every_m: 100}, film_s: 5}
pool: {envs: 32, chunk_size: 32}
algo:
  total_samples: 300_000
  rollout_steps: 32
  minibatches: 4
  epochs: 3
  learning_rate: 1.0e-3
  discount: 0.99
  clip_range: 0.1
  value_clip_range: 0.1
  entropy_weight: 0.01
  threads: 1

sweep:
  seeds: [11, 12, 13, 14, 15]
  # A minibatch is a quarter of a rollout, so it grows with that.
  arms:
    Roach 256: {task.reward: roach}
    Roach 1024: {task.reward: roach, algo.rollout_steps: 128}
    CaRL 256: {}
    CaRL 1024: {algo.rollout_steps: 128}
    CaRL longer: {algo.total_samples: 9_000_000, algo.rollout_steps: 128, pool.envs: 128, pool.chunk_size: 128}
  differs: The embedded simulator, a vector observation, 0.3 million samples in place of 10, and 4 times the learning rate.
  claims:
    more_samples: {differs: "The longer runs' minibatch is 4,096 in place of 16,384."}
