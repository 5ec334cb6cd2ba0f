# The user's own programs, such as a CaRL checkout. Routes come from driving.smk.

step_rule(
    "programs",
    "paddock.studies.programs.job:run_programs",
    "Start groups of commands, and heal them until one group has finished.",
)
step_rule(
    "outputs",
    "paddock.studies.programs.job:collect",
    "Take the files and numbers that the programs have made.",
)
