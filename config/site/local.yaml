# Facts about this machine or cluster. None of them changes a result.
# For a second one, copy this file and pass --config hydra="site=NAME".

# Simulator processes. null: one per core of the job.
workers: null
# A folder of OpenDRIVE towns (.xodr, .xodr.gz), or a CARLA install.
towns_folder: null
# The learner's: auto, cpu or cuda. Each rank takes one of `gpus`; null: of all that are visible.
device: auto
gpus: null
# How long one step of a simulator or learner may take before its process is replaced. One that is
# computing gets ten times as long.
freeze_timeout_s: 60
# Restarts in a row without progress. 0 stops at the first failure, for debugging.
restarts: 5

# For `snakemake --profile slurm`. null: the cluster's default.
slurm:
  account: null
  partition: null
  # Name it, and training asks for a GPU for each rank.
  gpu_partition: null

# docs/settings.md has the other limits, and docs/clusters.md the other keys for clusters.
