# Snakemake loads this by itself, and it overrides --profile: keep executor, cores and jobs out.

# A step's folder is named by a hash of its inputs, so no other trigger is needed, and a change
# to paddock's own code must not throw away a week of training.
rerun-triggers: [mtime]
# Otherwise Snakemake overlooks a newer input whose content is the same, as a stamp's is.
max-checksum-file-size: 0
# Planning sets each `finished` right, also for a job that ended while no Snakemake was watching.
ignore-incomplete: true
# Each job holds a flock instead, which dies with it: no --unlock after a crash.
nolock: true
# Jobs report for themselves.
quiet: [rules, host, reason]
