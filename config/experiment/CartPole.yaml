# A Gymnasium task, and the base of others. Add algo=sac for the other learner.
defaults:
  - site: local
  - algo: ppo
  - gymnasium: default
  - optional gymnasium/tuned: ${algo}
  - _self_

env: {id: CartPole-v1}
