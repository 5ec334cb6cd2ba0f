# simple-es's claims on CartPole, with its settings.
defaults:
  - ES_paper
  - /claims: neuroevolution
  - _self_

sweep:
  seeds: [11, 12, 13, 14, 15, 16]
  arms:
    GRU: {}
    MLP: {policy.recurrent: false}
  differs: Scored on fresh episodes, and not by the best training score.
