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
pool: {envs: 768, chunk_size: 128}
algo:
  total_samples: 10_000_000
  learning_rate: 1.5e-3
  network:
    hidden_sizes: [256, 128]
