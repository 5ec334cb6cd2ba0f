# CARLA's towns on the embedded simulator, scored on longest6 v2's 24 routes in four of them.
# The towns and routes are fetched, unless site.towns_folder and evaluation.routes.file name copies.
# Tuned on that file's routes in Town03, for two cores.
defaults:
  - PPO_000
  - driving@_global_: leaderboard
  - _self_

training:
  towns: [Town01, Town02, Town03, Town04, Town06]
  routes:
    count: 200
    scenario_every_m: 100
    scenario_types:
      - ControlLoss
      - DynamicObjectCrossing
      - OppositeVehicleRunningRedLight
      - SignalizedJunctionLeftTurn
      - SignalizedJunctionRightTurn
evaluation:
  towns: [Town01, Town02, Town04, Town06]
  routes: {benchmark: longest6_v2}
pool: {envs: 640, chunk_size: 128}
algo:
  total_samples: 7_000_000
  minibatches: 12
  normalise_rewards: true
  learning_rate: 1.5e-3
  entropy_weight: 0.002
  network:
    hidden_sizes: [128, 128]
