# The settings of Prakash et al. (2020): ResNet-34, ten hours of data, three rounds, the full grid.
# It is for a cluster. For the paper's simulator and weights, add:
#   simulator=carla collection.town=Town01 evaluation.new_town=Town02 training.pretrained=FILE
defaults:
  - site: local
  - dataset: coil_training_dataset
  - _self_

study: imitation
seed: 0
site: {collectors: 24, pack_episodes: true}
methods: [cloning, noise, dart, dagger, darb]
ensembles: [darb]
collection: {town: Alder, episodes: 280}
network: {backbone: resnet34, width_px: 200, height_px: 88, hidden: 256, dropout: 0.5}
training: {frames: 360_000, steps: 300_000, batch_size: 120, learning_rate: 2.0e-4}
# About fifteen hours are driven in a round, and two are kept.
rounds: {count: 3, frames: 72_000, expert_episodes: 60, policy_episodes: 400, steps: 100_000, critical: brake_error}
evaluation:
  new_town: Maple
  routes: {count: 25, length_m: 800}
  conditions: [training, new_weather, new_town, new_town_and_weather]
  densities: [empty, regular, dense]
