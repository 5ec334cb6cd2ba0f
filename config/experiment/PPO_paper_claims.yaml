# CaRL's claims at the paper's sizes. It is for a cluster with GPUs.
defaults:
  - PPO_paper
  - /claims: driving
  - _self_

pool: {envs: 8}
algo: {total_samples: 10_000_000, ranks: 1, rollout_steps: 128}

sweep:
  seeds: [11, 12, 13, 14, 15]
  arms:
    Roach 256: {task.reward: roach}
    Roach 1024: {task.reward: roach, algo.rollout_steps: 512}
    CaRL 256: {}
    CaRL 1024: {algo.rollout_steps: 512}
    CaRL longer: {algo.total_samples: 300_000_000, algo.rollout_steps: 512, pool.envs: 128, algo.ranks: 8}
  differs: The embedded simulator and its towns.
