# DA-RB's claims at the paper's sizes. It is for a cluster with GPUs.
defaults:
  - DARB_paper
  - /claims: imitation
  - _self_

evaluation: {conditions: [training], densities: [dense]}

sweep:
  seeds: [11, 12, 13]
  arms:
    Cloning: {methods: [noise]}
    DART: {methods: [dart]}
    DAgger: {methods: [dagger]}
    DA-RB: {methods: [darb]}
  baseline: DA-RB
  differs: The embedded simulator, and no pretrained weights.
