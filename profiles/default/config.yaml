# Snakemake loads this by itself, and it overrides --profile: keep executor, cores and jobs out.

# A job of your own that was killed runs again, with no --rerun-incomplete.
rerun-incomplete: true
# Each experiment and step has a lock instead, which dies with its holder: no --unlock after a crash.
nolock: true
# Jobs report for themselves.
quiet: [rules, host, reason]
