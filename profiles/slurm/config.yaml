# Account and partition are not here: set them under `slurm:` in config/site/local.yaml.
# Each rule works out its own cores, memory, time and GPUs.

executor: slurm
jobs: 100
# On the login node, for routes and publishing.
local-cores: 4
# A network disk may show a job's files late.
latency-wait: 60
# Lets SLURM restart a job that was pre-empted or lost a node. One that fails is not restarted.
slurm-requeue: true
# It needs no accounting database. `paddock doctor` says if this cluster needs sacct instead.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5
