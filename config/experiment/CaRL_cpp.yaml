# CaRL's C++ learner, AC-PPO. See CaRL_ppo.yaml, and also set values.image.
defaults:
  - site: local
  - programs: carl
  - _self_

values:
  learner_script: start_learner_ac_ppo.sh
  gpu_ids: "{gpu}"
  image: null
  install: ${oc.env:HOME}/ppo.cpp/install/bin
  team_code: "{checkout}/team_code"
  kernel_cache: ${oc.env:HOME}/.cache
  system_libraries: /usr/lib/x86_64-linux-gnu
  cuda_libraries: /usr/local/cuda/lib64

groups:
  learner:
    # An inner list that names a list is repeated: --ports comes once for each client.
    command:
      - [bash, "{learner_script}", "{checkout}", "{ranks}", "{nodes}"]
      - ["{meeting.host}", "{meeting.port}", "{kernel_cache}", "{install}", "{output}"]
      - ["{image}", "{system_libraries}", "{cuda_libraries}"]
      - [--ports, "{client.all.unique}"]
      - [--load_file, "{checkpoint}", --num_envs, "{client.total}", --exp_name, "{exp_name}"]
      - [--tcp_store_port, "{meeting.second_port}"]
      - [--team_code_folder, "{team_code}"]
      - [--gpu_ids, "{gpu_ids}"]
      - "{flags}"
