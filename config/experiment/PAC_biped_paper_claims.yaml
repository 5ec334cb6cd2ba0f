# The claim on the biped, with the paper's cost matrix.
defaults:
  - PAC_biped
  - /claims: biped
  - _self_

# Each seed has environments of its own.
certificate: {first_seed: "${seed}0000"}
test: {first_seed: "${seed}5000"}
untrained_environments: 0

sweep:
  seeds: [11, 12, 13]
  differs: A model of paddock's own, as theirs is not public.
