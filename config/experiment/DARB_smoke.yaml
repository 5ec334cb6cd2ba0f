# Every step of DARB_000, for one method and one round, too short to learn anything.
defaults:
  - DARB_000
  - _self_

methods: [darb]
ensembles: []
site: {collectors: 1}
collection: {episodes: 3}
dataset:
  routes: {count: 4, length_m: 40}
training: {frames: 50, steps: 20, batch_size: 16}
rounds: {count: 1, frames: 10, expert_episodes: 2, policy_episodes: 2, steps: 10}
evaluation:
  new_town: Hazel
  routes: {count: 2, length_m: 30}
