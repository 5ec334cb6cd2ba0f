# DA-RB's claims, on two cores. As in the paper, a round adds a fifth of the first round's frames.
defaults:
  - DARB_000
  - /claims: imitation
  - _self_

site: {collectors: 1}
collection: {episodes: 100}
training: {frames: 15_000, steps: 3500}
rounds: {count: 3, frames: 3000, expert_episodes: 22, policy_episodes: 130, steps: 1500}
evaluation:
  routes: {count: 128, length_m: 150}
  conditions: [training]
  densities: [dense]

sweep:
  seeds: [11, 12, 13]
  arms:
    Cloning: {methods: [noise]}
    DART: {methods: [dart]}
    DAgger: {methods: [dagger]}
    DA-RB: {methods: [darb]}
  baseline: DA-RB
  differs: The embedded simulator, a small network, and 15,000 frames in place of 360,000.
