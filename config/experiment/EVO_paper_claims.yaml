# DERL's claims at the paper's sizes. It is for a cluster.
defaults:
  - EVO_paper
  - /claims: morphology
  - _self_

sweep:
  seeds: [11, 12, 13]
  arms:
    Evolution: {}
    Random search: {evolution.search: random}
    Harder world: {world: MVT}
  # The worlds' own fitness cannot be compared, so the arms are ranked on a test task.
  tasks: []
  metric: transfer_patrol_fitness
  differs: MuJoCo 4, and generations in place of asynchronous tournaments.
