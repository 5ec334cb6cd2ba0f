# Recurrent PPO balances a pole whose velocities it cannot see.
defaults: [CartPole]

env: {hide: velocities}
pool: {envs: 32, chunk_size: 16}
algo:
  total_samples: 60_000
  rollout_steps: 32
  discount: 0.98
  gae_lambda: 0.9
  network: {recurrent: gru, hidden_sizes: [64]}
