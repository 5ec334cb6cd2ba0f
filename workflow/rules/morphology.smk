# Evolving bodies, a generation at a time.

step_rule(
    "founders",
    "paddock.studies.morphology.generations:found",
    "Draw bodies, and drop the look-alikes.",
    is_brief=True,
)
step_rule(
    "selection",
    "paddock.studies.morphology.generations:select",
    "Hold a generation's tournaments, and mutate the winners.",
    is_brief=True,
)
step_rule("lifetimes", "paddock.studies.morphology.jobs:live", "Let a group of bodies learn.")
step_rule(
    "generation",
    "paddock.studies.morphology.generations:sum_up",
    "Sum up a generation's lifetimes.",
    is_brief=True,
)
step_rule(
    "ranking",
    "paddock.studies.morphology.generations:rank",
    "Find the best bodies of all generations.",
    is_brief=True,
)
step_rule(
    "survey",
    "paddock.studies.morphology.survey:survey",
    "Write the headline numbers, the pictures and the films.",
    supervised_as="evaluator",
)
