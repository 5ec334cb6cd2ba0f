# A learner of one's own: examples/td3.py.
defaults: [Pendulum]

algo:
  name: examples.td3:TD3
  total_samples: 20_000
  rollout_steps: 250
  discount: 0.98
