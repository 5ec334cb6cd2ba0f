"""Every study's planner, for commands that plan without Snakemake."""

from paddock.driving.plan import plan as plan_driving
from paddock.gym_tasks.plan import plan as plan_gymnasium
from paddock.imitation.plan import plan as plan_collection
from paddock.imitation.rounds import plan as plan_imitation
from paddock.morphology.plan import plan as plan_morphology
from paddock.neuroevolution.plan import plan as plan_neuroevolution
from paddock.pac_bayes.plan import plan as plan_pac_bayes
from paddock.programs.plan import plan as plan_programs

STUDIES = {
    "driving": plan_driving,
    "gymnasium": plan_gymnasium,
    "programs": plan_programs,
    "collection": plan_collection,
    "imitation": plan_imitation,
    "morphology": plan_morphology,
    "neuroevolution": plan_neuroevolution,
    "pac_bayes": plan_pac_bayes,
}
