# @package _global_
# An unmodified CaRL checkout: a server and a leaderboard client for each world, and a learner.
# Its protocol lets nobody rejoin, so all restart together.
study: programs

paths:
  # CaRL's CARLA/ folder, and the one that holds CarlaUE4.sh.
  checkout: null
  carla: ${oc.select:site.carla.folder,null}
# The environment that CaRL is installed in: a conda name or folder. Or set `venv`.
conda: null

values:
  exp_name: "{name}"
  # On each node.
  ranks: 1
  envs_per_rank: 8
  repetitions: 10
  # Further flags for the learner.
  flags: []

routes:
  # Of route_<Town>_<NN>.xml.gz. null: paddock generates them.
  folder: null
  towns: [1, 2, 3, 4, 5, 6, 7, 10]
  count: 500
  scenario_every_m: 100

groups:
  server:
    count: "{ranks} * {envs_per_rank}"
    ports: [rpc, streaming, primary]
    command:
      - bash
      - "{carla}/CarlaUE4.sh"
      - -carla-rpc-port={port.rpc}
      - -nosound
      - -nullrhi
      - -carla-primary-port={port.primary}
      - -carla-streaming-port={port.streaming}
      - [-RenderOffScreen, -graphicsadapter=0]
      - [-RPCThreads=2, -StreamingThreads=2, -SecondaryThreads=2, -nothreading]
    ready: {port: rpc}
    together: all
    cores: 0.5
    memory_mb: 4000
  client:
    count: "{ranks} * {envs_per_rank}"
    ports: [traffic_manager]
    folder: "{checkout}/team_code"
    command:
      - [bash, start_leaderboard.sh, "{checkout}", "{route_file}", "{output}/{exp_name}", "{rank}"]
      # The RL "port" only names a socket's file, in a checkout that other runs may share.
      - ["{server.port.rpc}", "{port.traffic_manager}", "{unique}"]
      - ["{seed}", "{crashed}", "{repetitions}"]
    # As the scripts around train_parallel.py set them.
    variables:
      CARLA_ROOT: "{carla}"
      LEADERBOARD_ROOT: "{checkout}/custom_leaderboard/leaderboard"
      SCENARIO_RUNNER_ROOT: "{checkout}/custom_leaderboard/scenario_runner"
      PYTHONPATH: "{checkout}/custom_leaderboard/scenario_runner:\
        {checkout}/custom_leaderboard/leaderboard:{inherited}:\
        {carla}/PythonAPI:{carla}/PythonAPI/carla"
    after: [server]
    # A client's watchdog would run out while a large fleet's later servers start.
    waits_for_all: true
    together: all
    cores: 0.5
    memory_mb: 3000
  learner:
    gpus: "{ranks}"
    folder: "{checkout}/team_code"
    variables: ${groups.client.variables}
    after: [client]
    together: all
    # Nothing in the protocol has a time-out, so whatever hangs, the run's folder falls silent.
    heartbeat: {within_s: 3600, files: ["{output}/{exp_name}/*"]}
    cores: 2
    memory_mb: 32000
until: learner

requires:
  - "{carla}/CarlaUE4.sh"
  - "{checkout}/team_code/start_leaderboard.sh"
  - "{checkout}/team_code/{learner_script}"
checkpoints:
  files:
    - "{output}/{exp_name}/model_latest_{number}.pth"
    - "{output}/{exp_name}/optimizer_latest_{number}.pth"
  none: None
publish: ["{output}/{exp_name}/model_final.pth", "{output}/{exp_name}/config.json"]
minutes: 10080
