# Any agent, scored by the CARLA leaderboard's own evaluator. See docs/leaderboard.md.
defaults:
  - site: local
  - _self_

study: leaderboard
evaluator:
  # It holds leaderboard/ and scenario_runner/.
  folder: null
  # That of its own environment. null: venv/bin/python in that folder.
  python: null
agent:
  # Your agent's .py file and its --agent-config. Or a driving experiment's name as `model`.
  file: null
  config: ""
  model: null
routes:
  file: null
repetitions: 1
