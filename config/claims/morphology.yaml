# @package sweep.claims
# DERL (Gupta et al. 2021). Every fitness is of lifetimes that played no part in the selection.
beats_random_search:
  claim: "DERL: the best evolved bodies are fitter than the best of a random search."
  arm: Evolution
  metric: best_fitness
  minus: {arm: Random search}
  above: 0
learns_faster:
  claim: "DERL: the last generation learns in less of its lifetime (%) than the founders."
  arm: Evolution
  metric: final_learning_time_percent
  minus: {metric: founder_learning_time_percent}
  below: 0
more_stable:
  claim: "DERL: more of the last generation (%) than of the founders are passively stable."
  arm: Evolution
  metric: final_stable_percent
  minus: {metric: founder_stable_percent}
  above: 0
cheaper_work:
  claim: "DERL: the last generation's cost of work is below the founders'."
  arm: Evolution
  metric: final_cost_of_work
  minus: {metric: founder_cost_of_work}
  below: 0
harder_worlds:
  claim: "DERL: bodies from a harder world learn a new task, patrol, better."
  arm: Harder world
  metric: transfer_patrol_fitness
  minus: {arm: Evolution}
  above: 0
