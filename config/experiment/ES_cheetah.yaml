# simple-es's halfcheetah, on MuJoCo in place of PyBullet. It needs the extra mujoco.
defaults:
  - ES_base
  - _self_
  - override strategy: openai_es

env: {id: HalfCheetah-v5}
strategy: {population: 96, sigma: 0.2, sigma_decay: 0.99995, learning_rate: 0.9}
evolution: {generations: 10_000}
