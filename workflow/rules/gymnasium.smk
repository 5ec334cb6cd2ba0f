# Any Gymnasium environment. It needs no rules but those of learning.smk.

from paddock.gym_tasks.plan import plan as plan_gymnasium

STUDIES["gymnasium"] = plan_gymnasium
