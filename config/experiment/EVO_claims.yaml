# DERL's claims, on two cores.
defaults:
  - EVO_000
  - /claims: morphology
  - _self_

evolution: {founders: 20, generations: 8, children: 10, bodies_per_job: 10}
selection: {entrants: 6}
lifetime: {max_episode_steps: 150}
algo: {total_samples: 36_000, epochs: 5}
retraining: {bodies: 20, best: 5, repeats: 1}
transfer: {tasks: [patrol], bodies: 5}

sweep:
  seeds: [11, 12, 13]
  arms:
    Evolution: {}
    # No claim is about the founders or the last generation of these two.
    Random search: {evolution.search: random, retraining.bodies: 1}
    # In 3 s no body would reach the terrain of VT, so this world slopes from the start.
    Harder world: {world: incline, retraining.bodies: 1}
  # The worlds' own fitness cannot be compared, so the arms are ranked on the test task.
  tasks: []
  metric: transfer_patrol_fitness
  differs: 100 bodies in place of 4,000. Lifetimes of 36,000 samples in place of 5 million, too short to learn to walk.
  claims:
    harder_worlds: {differs: The harder world is a slope of 10 degrees.}
