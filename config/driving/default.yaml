# @package _global_
study: driving

training:
  routes: {count: 50, length_m: 1000}

evaluation:
  routes: {count: 50, length_m: 1000}

traffic:
  vehicles: 30
  walkers: 10
  signals: true
