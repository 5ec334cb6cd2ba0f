include: "workflow/rules/common.smk"
include: "workflow/rules/targets.smk"
include: "workflow/rules/learning.smk"
include: "workflow/rules/driving.smk"
include: "workflow/rules/imitation.smk"
include: "workflow/rules/morphology.smk"
include: "workflow/rules/neuroevolution.smk"
include: "workflow/rules/pac_bayes.smk"
include: "workflow/rules/programs.smk"
include: "workflow/rules/leaderboard.smk"
include: "workflow/rules/slurm.smk"


rule all:
    """The report on a suite: --config suite=smoke, laptop or paper."""
    default_target: True
    input:
        "results/paper/index.html",
