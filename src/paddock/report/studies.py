"""The built-in studies, by the name that an experiment's `study` gives."""

from paddock.driving.study import STUDY as DRIVING
from paddock.gym_tasks.study import STUDY as GYMNASIUM
from paddock.imitation.study import COLLECTION, IMITATION
from paddock.morphology.study import STUDY as MORPHOLOGY
from paddock.neuroevolution.study import STUDY as NEUROEVOLUTION
from paddock.pac_bayes.study import STUDY as PAC_BAYES
from paddock.programs.study import STUDY as PROGRAMS

STUDIES = {
    "driving": DRIVING,
    "gymnasium": GYMNASIUM,
    "programs": PROGRAMS,
    "collection": COLLECTION,
    "imitation": IMITATION,
    "morphology": MORPHOLOGY,
    "neuroevolution": NEUROEVOLUTION,
    "pac_bayes": PAC_BAYES,
}
