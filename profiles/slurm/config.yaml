# Account and partition are not here: set them under `slurm:` in config/site/local.yaml.
# Each rule works out its own cores, memory, time and GPUs.

executor: slurm
jobs: 100
# Most local jobs only wait for SLURM's. Of those that compute, the login node gets four at a time.
local-cores: 104
resources: {login_cores: 4}
# A network disk may show a job's files late.
latency-wait: 60
# Lets SLURM restart a job that was pre-empted or lost a node. One that fails is not restarted.
slurm-requeue: true
# It needs no accounting database. `paddock doctor` says if this cluster needs sacct instead.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5
