include: "workflow/rules/common.smk"
include: "workflow/rules/driving.smk"


rule all:
    input:
        "results/PPO_000/done",
    default_target: True
