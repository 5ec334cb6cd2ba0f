# Collecting camera data, and rounds of imitation learning on it. Routes come from driving.smk.

step_rule("collect", "paddock.studies.imitation.jobs:collect", "Record a range of episodes.")
step_rule(
    "inventory",
    "paddock.studies.imitation.inventory:take_inventory",
    "Hash and count a dataset's episodes, and draw its contact sheet.",
)
step_rule(
    "samples",
    "paddock.studies.imitation.samples:make_samples",
    "Decode a dataset once, at the network's size.",
)
step_rule(
    "buffer",
    "paddock.studies.imitation.buffer:update_buffer",
    "Pick a round's frames, and update the replay buffer.",
    is_brief=True,
)
step_rule("imitate", "paddock.studies.imitation.jobs:imitate", "Train a policy on a replay buffer.")
step_rule("nocrash", "paddock.studies.imitation.jobs:score", "Drive the suite with one driver.")
step_rule(
    "round",
    "paddock.studies.imitation.round_summary:sum_up_round",
    "Sum up how each method stands after a round.",
    is_brief=True,
)
step_rule(
    "compare",
    "paddock.studies.imitation.comparison:compare",
    "Rank the methods, and draw the plot and the contact sheet.",
    is_brief=True,
)
