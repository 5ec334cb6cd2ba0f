# Five ways to imitate, at equal amounts of data, in two rounds on a CPU.
defaults:
  - site: local
  - dataset: reduced
  - _self_

study: imitation
seed: 0
methods: [cloning, noise, dart, dagger, darb]
ensembles: [darb]
collection: {town: Alder, episodes: 160}
network: {backbone: small, width_px: 128, height_px: 48, hidden: 96, dropout: 0}
training:
  frames: 24_000
  steps: 6000
  batch_size: 64
  learning_rate: 2.0e-3
  loss: {steer: 1.5, throttle: 0.5, brake: 2.0, speed: 0.05, pedals: squared}
rounds: {count: 2, frames: 6000, expert_episodes: 45, policy_episodes: 200, steps: 4000}
evaluation:
  new_town: Maple
  routes: {count: 25, length_m: 250}
  conditions: [training, new_town]
  densities: [regular]
  weathers_per_route: 1
