# The claims on the quadrotor, on two cores.
defaults:
  - PAC_000
  - /claims: quadrotor
  - _self_

prior: {iterations: 25}
# Each seed has environments of its own.
certificate: {first_seed: "${seed}0000", policies: 20}
test: {first_seed: "${seed}5000", environments: 2000}
untrained_environments: 0
shard_size: 2000

sweep:
  seeds: [11, 12, 13]
  vary:
    certificate.environments: [500, 4000]
  differs: Another ray caster, 25 iterations for the prior in place of 636, and 20 policies in place of 50.
