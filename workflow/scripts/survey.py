from paddock import Result, Step
from paddock.studies.morphology.survey import survey


def main(step: Step) -> Result | None:
    return survey(step)
