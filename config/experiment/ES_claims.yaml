# simple-es's claims, on two cores.
defaults:
  - ES_000
  - /claims: [neuroevolution, lander]
  - _self_

sweep:
  seeds: [11, 12, 13]
  arms:
    GRU: {}
    MLP: {policy.recurrent: false}
  differs: Scored on fresh episodes, and not by the best training score.
  claims:
    gru_lands: {not_run: It needs hours of Box2D and is for the paper suite only.}
