#!/usr/bin/env bash
# Snakemake runs this in the new environment, at the repository's root.
set -euo pipefail
python -m pip install --quiet --requirement workflow/envs/requirements.txt
