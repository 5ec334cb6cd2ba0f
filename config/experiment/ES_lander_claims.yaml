# simple-es's claim on LunarLander, with its settings. It needs the extra box2d.
defaults:
  - ES_lander_hidden
  - /claims: lander
  - _self_

sweep:
  seeds: [11, 12, 13]
  differs: Scored on fresh episodes, and not by the best training score.
