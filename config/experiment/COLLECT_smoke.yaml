# Every step of COLLECT_000, and every kind of camera, on a few short routes.
defaults:
  - COLLECT_000
  - _self_

collection: {episodes: 6}
dataset:
  cameras: {names: [CentralRGB, LeftRGB, RightRGB, CentralDepth, CentralSemanticSeg]}
  routes: {count: 8, length_m: 60}
  record_every: 5
