# A certificate for a quadrotor that flies through a corridor of leaning cylinders.
defaults:
  - site: local
  - _self_

study: pac_bayes
seed: 0
robot: {name: quadrotor}
prior: {iterations: 250, batch_size: 192, pairs: 25, chunk_size: 12, mu_learning_rate: 1, logvar_learning_rate: 0.01}
certificate: {environments: 4000, policies: 50, delta: 0.01}
test: {environments: 5000}
shard_size: 1000
