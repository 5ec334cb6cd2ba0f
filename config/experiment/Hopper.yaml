# It needs MuJoCo: make .venv/with-mujoco
defaults: [CartPole]
env: {id: Hopper-v5}
pool: {envs: 16, chunk_size: 8}
algo: {total_samples: 1_000_000, learning_rate: 7.0e-4}
