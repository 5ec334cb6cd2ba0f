from paddock import Result, Step
from paddock.studies.driving.export.writing import export


def main(step: Step) -> Result:
    return export(step)
