# PPO on a MuJoCo task, which needs: make .venv/with-mujoco
defaults: [CartPole]
env: {id: Hopper-v5}
pool: {envs: 16, chunk_size: 8}
algo:
  total_samples: 1_000_000
  minibatches: 16
  learning_rate: 4.0e-4
  # With a shorter horizon it settles for one long dive.
  discount: 0.995
