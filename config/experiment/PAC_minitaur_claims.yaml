# The claim on the minitaur, on two cores.
defaults:
  - PAC_minitaur
  - /claims: minitaur
  - _self_

prior: {iterations: 8, pairs: 4}
# Each seed has environments of its own.
certificate: {first_seed: "${seed}0000", environments: 100, policies: 4}
test: {first_seed: "${seed}5000", environments: 50}
untrained_environments: 0
shard_size: 100

sweep:
  seeds: [11, 12, 13]
  differs: MuJoCo, a short training, and 100 environments in place of 2,000.
