# @package sweep.claims
# The README of simple-es. Gymnasium counts LunarLander as solved at 200.
gru_lands:
  claim: "simple-es: a GRU solves LunarLander without velocities."
  above: 200
