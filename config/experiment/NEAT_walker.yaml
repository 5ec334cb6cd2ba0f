# pyNeat's bipedalwalker. It needs the extra box2d.
defaults: [NEAT_paper]

env: {id: BipedalWalker-v3, hide: []}
strategy: {population: 300, elites: 10, mutate_weight: 0.2}
evolution: {chunk_size: 4, target_return: 300}
