step_rule("add", "sums:add", "Add the terms.")
step_rule("scale", "sums:scale", "Scale their sum.", is_brief=True)
step_rule("height", "peak:measure", "Measure the height.")
