# The SAC of a CaRL fork that has start_learner_dd_sac.sh. See CaRL_ppo.yaml.
defaults:
  - CaRL_ppo
  - _self_

routes:
  folder: null
values:
  ranks: 1
  envs_per_rank: 8
  repetitions: 10
  launcher_flags: [--exp_name, "{exp_name}", --seed, "{seed}", --gpu_ids, "{gpu_ids}"]
  learner_script: start_learner_dd_sac.sh
checkpoints:
  # That learner deletes its optimisers' files as soon as it has written them.
  files: ["{output}/{exp_name}/model_latest_{number}.pth"]
