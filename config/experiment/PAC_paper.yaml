# The quadrotor of Veer and Majumdar (2020), with their seeds and their length of training.
defaults: [PAC_000]

prior:
  first_seed: 100
  environments: 480
  iterations: 636
  batch_size: 480
  pairs: 50
  chunk_size: 4
  mu_learning_rate: 1
  logvar_learning_rate: 0.01
  keep: best
certificate: {first_seed: 580, environments: 4000, policies: 50}
test: {first_seed: 10_000, environments: 5000}
shard_size: 500
