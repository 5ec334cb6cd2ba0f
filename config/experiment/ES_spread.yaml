# simple-es's simplespread: two agents share their weights. It needs the extra teams.
defaults:
  - ES_base
  - _self_
  - override strategy: openai_es

env: {id: "mpe2.simple_spread_v4:parallel_env", arguments: {N: 2}}
strategy: {population: 240, sigma: 0.2, sigma_decay: 0.99999, learning_rate: 0.1}
evolution: {generations: 10_000}
