# The settings of Gupta et al. (2021): 576 founders, 4,000 bodies, 5 million steps each.
# It is for a cluster. For the paper's other runs, set world=VT or world=MVT.
defaults:
  - site: local
  - morphology: default
  - _self_

seed: 0
world: FT
# Nine generations of 32 live at once, as on the paper's 288 workers.
evolution: {founders: 576, generations: 107, children: 32, lag: 9, bodies_per_job: 1}
selection: {tournament: aging, entrants: 4}
lifetime: {envs: 32, max_episode_steps: 1000}
transfer: {bodies: 10}
