# For `snakemake --sdm conda`. paddock.post-deploy.sh then installs paddock at its pins.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
