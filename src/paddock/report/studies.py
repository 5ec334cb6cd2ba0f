"""The built-in studies, by the name that an experiment's `study` gives."""

from paddock.studies.driving.study import STUDY as DRIVING
from paddock.studies.gymnasium.study import STUDY as GYMNASIUM
from paddock.studies.imitation.study import COLLECTION, IMITATION
from paddock.studies.leaderboard.study import STUDY as LEADERBOARD
from paddock.studies.morphology.study import STUDY as MORPHOLOGY
from paddock.studies.neuroevolution.study import STUDY as NEUROEVOLUTION
from paddock.studies.pac_bayes.study import STUDY as PAC_BAYES
from paddock.studies.programs.study import STUDY as PROGRAMS

STUDIES = {
    "driving": DRIVING,
    "gymnasium": GYMNASIUM,
    "programs": PROGRAMS,
    "leaderboard": LEADERBOARD,
    "collection": COLLECTION,
    "imitation": IMITATION,
    "morphology": MORPHOLOGY,
    "neuroevolution": NEUROEVOLUTION,
    "pac_bayes": PAC_BAYES,
}
