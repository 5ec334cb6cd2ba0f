# Five ways to imitate, at equal amounts of data, in two rounds on a CPU.
defaults:
  - site: local
  - dataset: reduced
  - _self_

study: imitation
seed: 0
methods: [cloning, noise, dart, dagger, darb]
collection: {town: Alder, episodes: 100}
network: {backbone: small, width_px: 96, height_px: 40, hidden: 96, dropout: 0}
training:
  frames: 16_000
  steps: 3000
  batch_size: 64
  learning_rate: 2.0e-3
  loss: {steer: 1.5, throttle: 0.3, brake: 0.6, speed: 0.05}
rounds: {count: 2, episodes: 60, frames: 4000, steps: 1500}
evaluation:
  new_town: Maple
  routes: {count: 25, length_m: 250}
  conditions: [training, new_town]
  densities: [regular]
  weathers_per_route: 1
