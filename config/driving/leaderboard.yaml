# @package _global_
# The leaderboard's traffic, lights and car. It goes after `driving: default`.
traffic:
  background: leaderboard
  vehicles: 40
  walkers: 0
  green_s: 10
  yellow_s: 3
  all_red_s: 2

car: {model: mkz}
task: {observation: wide_vector}
