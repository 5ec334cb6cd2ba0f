# The claim on the minitaur, with the paper's cost matrix.
defaults:
  - PAC_minitaur
  - /claims: minitaur
  - _self_

# Each seed has environments of its own.
certificate: {first_seed: "${seed}0000", environments: 2000, policies: 50}
test: {first_seed: "${seed}5000", environments: 2000}
untrained_environments: 0

sweep:
  seeds: [11, 12, 13]
  differs: MuJoCo, and other settings for the prior.
