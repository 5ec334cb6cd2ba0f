include: "workflow/rules/common.smk"
include: "workflow/rules/driving.smk"


rule all:
    default_target: True
    input:
        "results/PPO_000/done",
