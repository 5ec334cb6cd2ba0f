"""Running a step: its job, supervised processes, containers, nodes, GPUs and SLURM."""
