defaults:
  - CartPole
  - optional gymnasium/pendulum: ${algo}
  - _self_

env: {id: Pendulum-v1}
algo: {discount: 0.95}
