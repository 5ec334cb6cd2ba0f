# All 46 scenario types in three built-in towns, scored by Bench2Drive's rules in a fourth.
# Tuned on the built-in town Rowan, for two cores.
defaults:
  - PPO_000
  - driving@_global_: leaderboard
  - _self_

training:
  towns: [Aspen, Larch, Oak]
  routes: {scenario_types: all, per_scenario_type: true, count: 30, length_m: 150}
evaluation:
  towns: [Willow]
  routes: {scenario_types: all, per_scenario_type: true, count: 10, length_m: 120}
  rules: bench2drive
task:
  max_episode_s: 60
  bootstrap_route_end: false
  jump_start: 0.7
  reward_terms:
    failure: {name: "paddock.driving.penalties:failure", arguments: {cost: 10}}
    outside_lanes: {name: "paddock.driving.penalties:outside_lanes", arguments: {cost: 3}}
pool: {envs: 384, chunk_size: 128}
algo:
  total_samples: 20_000_000
  minibatches: 8
  normalise_rewards: true
  learning_rate: 1.5e-3
  # Without it, the policy never tries to steer round what it stands behind.
  entropy_weight: 0.007
  network:
    hidden_sizes: [128, 128]
