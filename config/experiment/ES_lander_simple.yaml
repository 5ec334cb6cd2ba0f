# simple-es's lunarlander. It needs the extra box2d.
defaults: [ES_base]

env: {id: LunarLanderContinuous-v3, max_episode_steps: 300}
strategy: {population: 120, elites: 5, sigma: 2, sigma_decay: 0.999}
evolution: {generations: 10_000, target_return: 235}
