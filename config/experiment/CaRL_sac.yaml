# The SAC of a CaRL fork that has start_learner_dd_sac.sh. See CaRL_ppo.yaml.
defaults:
  - CaRL_ppo
  - _self_

values:
  learner_script: start_learner_dd_sac.sh
checkpoints:
  # That learner deletes its optimisers' files as soon as it has written them.
  files: ["{output}/{exp_name}/model_latest_{number}.pth"]
