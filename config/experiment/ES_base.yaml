# The plainest neuroevolution, and the base of the others: an MLP balances a pole.
defaults:
  - site: local
  - strategy: simple_evolution
  - _self_

study: neuroevolution
seed: 0
env: {id: CartPole-v1}
