# Every step, too short to learn. It takes minutes.
- PPO_smoke
- SAC_smoke
- COLLECT_smoke
- DARB_smoke
- EVO_smoke
- ES_smoke
- NEAT_smoke
- PAC_smoke
