# The default: real results on two cores.
- PPO_000
- SAC_000
- COLLECT_000
- DARB_000
- EVO_000
- ES_000
- NEAT_000
- PAC_000
