"""paddock: a Snakemake experiment repository for robot learning."""

__version__ = "0.1.0"
