# The papers' settings. It is for a cluster.
- PPO_paper
- DARB_paper
- EVO_paper
- ES_paper
- NEAT_paper
- PAC_paper
