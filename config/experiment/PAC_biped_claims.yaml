# The claim on the biped, on two cores.
defaults:
  - PAC_biped
  - /claims: biped
  - _self_

prior: {iterations: 60}
# Each seed has environments of its own.
certificate: {first_seed: "${seed}0000"}
test: {first_seed: "${seed}5000"}
untrained_environments: 0
shard_size: 1000

sweep:
  seeds: [11, 12, 13]
  differs: A model of paddock's own, as theirs is not public, and a short training.
