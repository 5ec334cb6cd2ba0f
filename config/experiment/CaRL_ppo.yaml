# CaRL's own DD-PPO, from your checkout. Set paths.checkout and paths.carla, or let
# `paddock import train_parallel` write an experiment that builds on this one.
defaults:
  - site: local
  - programs: carl
  - _self_

values:
  learner_script: start_learner_dd_ppo.sh
  # One for each rank of every node.
  gpu_ids: "{gpu_of_every_node}"
  # train_parallel.py forwards its whole command line. The learner reads these.
  launcher_flags: [--exp_name, "{exp_name}", --seed, "{seed}", --gpu_ids, "{gpu_ids}"]

groups:
  learner:
    command:
      - [bash, "{learner_script}", "{checkout}", "{ranks}", "{nodes}"]
      - ["{meeting.host}", "{meeting.port}"]
      - "{launcher_flags}"
      - "{flags}"
      - --ports
      - "{client.all.port.rl}"
      - [--logdir, "{output}", --load_file, "{checkpoint}"]
      - [--num_envs_per_proc, "{envs_per_rank}", --tcp_store_port, "{meeting.second_port}"]
