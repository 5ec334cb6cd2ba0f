# The claims on the quadrotor, at the paper's sizes.
defaults:
  - PAC_paper
  - /claims: quadrotor
  - _self_

# Each seed has environments of its own.
certificate: {first_seed: "1${seed}0000"}
test: {first_seed: "1${seed}5000"}
untrained_environments: 0

sweep:
  seeds: [11, 12, 13]
  vary:
    certificate.environments: [500, 4000]
  differs: Another ray caster.
