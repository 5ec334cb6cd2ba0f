# simple-es's reported result: a GRU balances a pole without velocities.
defaults: [ES_base]

env: {hide: velocities}
policy: {recurrent: true}
strategy: {population: 96, elites: 10, sigma: 2, sigma_decay: 0.9999}
evolution: {generations: 10_000, chunk_size: 25, target_return: 498}
