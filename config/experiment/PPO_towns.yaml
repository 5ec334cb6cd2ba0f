# CARLA's towns on the embedded simulator, scored on longest6 v2's 24 routes in four of them.
# The towns and routes are fetched, unless site.towns_folder and evaluation.routes.file name copies.
# Tuned on random routes, for two cores.
defaults:
  - PPO_000
  - driving@_global_: leaderboard
  - _self_

training:
  towns: [Town01, Town02, Town04, Town06]
  routes:
    per_scenario_type: true
    count: 150
    length_m: 160
    scenario_parameters: default
    scenario_types:
      - ControlLoss
      - DynamicObjectCrossing
      - OppositeVehicleRunningRedLight
      - SignalizedJunctionLeftTurn
      - SignalizedJunctionRightTurn
evaluation:
  towns: [Town01, Town02, Town04, Town06]
  routes: {benchmark: longest6_v2}
task:
  max_episode_s: 70
  bootstrap_route_end: false
  jump_start: 0.3
  reward_terms:
    failure: {name: "paddock.driving.penalties:failure", arguments: {cost: 16}}
    outside_lanes: {name: "paddock.driving.penalties:outside_lanes", arguments: {cost: 1}}
    waiting: {name: "paddock.driving.penalties:waiting", arguments: {cost: 0.8}}
pool: {envs: 512, chunk_size: 128}
algo:
  total_samples: 48_000_000
  minibatches: 12
  discount: 0.995
  normalise_rewards: true
  learning_rate: 2.0e-3
  entropy_weight: 0.005
  network:
    hidden_sizes: [128, 128]
