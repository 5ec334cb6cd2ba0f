# @package sweep.claims
# The README of simple-es. Gymnasium counts CartPole as solved at 475.
gru_solves:
  claim: "simple-es: a GRU solves CartPole without velocities."
  published: 500
  arm: GRU
  above: 475
mlp_does_not:
  claim: "simple-es: an MLP does not solve it."
  published: 60
  arm: MLP
  below: 475
