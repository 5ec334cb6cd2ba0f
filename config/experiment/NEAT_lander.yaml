# pyNeat's lunarlander, without velocities. It needs the extra box2d.
defaults: [NEAT_paper]

env: {id: LunarLanderContinuous-v3, max_episode_steps: 300}
evolution: {chunk_size: 8, target_return: 235}
