# CaRL v1.1 by its own DD-PPO, from your checkout, with the recipe of its train_carl_v1_1_py.sh:
# 256 servers and 8 GPUs. Set paths.checkout and paths.carla, or let
# `paddock import train_parallel` write an experiment that builds on this one.
defaults:
  - site: local
  - programs: carl
  - _self_

routes:
  folder: ${paths.checkout}/custom_leaderboard/leaderboard/data/1000_meters_old_scenarios_02

values:
  ranks: 8
  envs_per_rank: 32
  repetitions: 30
  learner_script: start_learner_dd_ppo.sh
  # One for each rank of every node.
  gpu_ids: "{gpu_of_every_node}"
  # train_parallel.py forwards its whole command line, so an import replaces all of these.
  # The learner's own defaults are Roach's recipe. To change one, add it to values.flags.
  launcher_flags: [
    --exp_name, "{exp_name}", --seed, "{seed}", --gpu_ids, "{gpu_ids}",
    # PPO
    --total_timesteps, 300000000, --total_batch_size, 65536, --total_minibatch_size, 16384,
    --update_epochs, 3, --learning_rate, 0.00025, --lr_schedule, linear, --beta_1, 0.9, --beta_2, 0.999,
    --gamma, 0.99, --gae_lambda, 0.95, --clip_coef, 0.1, --clip_vloss, 1, --norm_adv, 1,
    --ent_coef, 0.01, --vf_coef, 0.5, --max_grad_norm, 0.5, --normalize_rewards, 0,
    --use_dd_ppo_preempt, 0, --use_exploration_suggest, 0, --use_rpo, 0,
    # Network
    --image_encoder, roach_ln2, --use_layer_norm, 1, --use_layer_norm_policy_head, 1,
    --distribution, beta, --beta_min_a_b_value, 1.0, --use_temperature, 0, --use_lstm, 0,
    --use_positional_encoding, 0, --use_hl_gauss_value_loss, 0,
    # Observation
    --use_new_bev_obs, 1, --obs_num_channels, 10, --map_folder, maps_2ppm_cv,
    --bev_semantics_width, 256, --bev_semantics_height, 256, --pixels_per_meter, 2,
    --pixels_ev_to_bottom, 100, --route_width, 6, --num_route_points_rendered, 150,
    --condition_outside_junction, 0, --render_green_tl, 1, --render_yellow_time, 1,
    --render_speed_lines, 1, --render_shoulder, 0, --use_shoulder_channel, 1,
    --use_history, 0, --use_target_point, 0, --use_extra_control_inputs, 0,
    --obs_num_measurements, 8, --use_value_measurements, 1, --num_value_measurements, 10,
    # Reward and endings
    --reward_type, simple_reward, --use_single_reward, 1, --use_perc_progress, 1,
    --terminal_reward, 0.0, --terminal_hint, 1.0, --use_termination_hint, 1,
    --use_rl_termination_hint, 1, --use_survival_reward, 0, --eval_time, 1200,
    --consider_tl, 1, --penalize_yellow_light, 0, --use_green_wave, 0,
    --use_new_stop_sign_detector, 1, --speeding_infraction, 1,
    --use_speed_limit_as_max_speed, 0, --use_min_speed_infraction, 0,
    --use_ttc, 1, --use_vehicle_close_penalty, 0, --use_max_change_penalty, 0,
    --use_comfort_infraction, 1, --comfort_penalty_factor, 0.5,
    --use_outside_route_lanes, 1, --lane_distance_violation_threshold, 0.0,
    --lane_dist_penalty_softener, 1.0, --min_thresh_lat_dist, 2.0,
    --use_leave_route_done, 0, --use_off_road_term, 1, --off_road_term_perc, 0.95,
  ]

groups:
  learner:
    command:
      - [bash, "{learner_script}", "{checkout}", "{ranks}", "{nodes}"]
      - ["{meeting.torchrun_host}", "{meeting.port}"]
      - "{launcher_flags}"
      - "{flags}"
      - --ports
      - "{client.all.unique}"
      - [--logdir, "{output}", --load_file, "{checkpoint}"]
      - [--num_envs_per_proc, "{envs_per_rank}", --tcp_store_port, "{meeting.second_port}"]
      - [--rdzv_addr, "{meeting.host}"]
