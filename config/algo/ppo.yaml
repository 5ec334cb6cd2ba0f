name: ppo
total_samples: 5_000_000
rollout_steps: 64
minibatches: 16
epochs: 2
learning_rate: 1.0e-3
discount: 0.99
gae_lambda: 0.95
clip_range: 0.2
entropy_weight: 0.003
threads: 2
network:
  hidden_sizes: [128, 128]
  activation: relu
  continuous_head: beta
