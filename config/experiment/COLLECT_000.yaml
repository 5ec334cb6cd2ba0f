# An hour and a half of expert driving with noise, through three cameras at the size that CILRS takes.
defaults:
  - site: local
  - dataset: cropped
  - _self_

study: collection
seed: 0
collection:
  mode: expert
  town: Alder
  episodes: 24
