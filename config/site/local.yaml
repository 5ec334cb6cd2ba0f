# Facts about this machine. None of them changes a result.
# For another machine, copy this file and pass --config hydra="site=NAME".

# Simulator processes. null: one per core of the job.
workers: null
# A folder of OpenDRIVE towns (.xodr, .xodr.gz), or a CARLA install.
towns_folder: null
