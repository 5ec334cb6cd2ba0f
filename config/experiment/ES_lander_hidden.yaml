# simple-es's lunarlander_openai: a GRU lands without velocities. It needs the extra box2d.
defaults:
  - ES_base
  - _self_
  - override strategy: openai_es

env: {id: LunarLanderContinuous-v3, max_episode_steps: 300, hide: velocities}
policy: {recurrent: true}
strategy: {population: 96, sigma: 0.168, sigma_decay: 0.9999, learning_rate: 0.087}
evolution: {generations: 10_000, target_return: 235}
