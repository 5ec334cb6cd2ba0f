# Every kind of step, too short to learn. It takes minutes.
- PPO_smoke
- PPO_scenarios_smoke
- COLLECT_smoke
- DARB_smoke
- EVO_smoke
- ES_smoke
- PAC_smoke
