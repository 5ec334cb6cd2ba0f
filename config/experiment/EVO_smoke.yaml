# Every step of EVO_000, too short to learn.
defaults: [EVO_000]

evolution: {founders: 4, generations: 2, children: 2, bodies_per_job: 2}
lifetime: {envs: 8, max_episode_steps: 40, evaluation_episodes: 2}
algo: {total_samples: 2048, epochs: 2}
retraining: {bodies: 1, best: 1, repeats: 1}
transfer: {tasks: [escape], bodies: 1}
