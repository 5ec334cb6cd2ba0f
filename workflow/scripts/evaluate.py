from paddock import Step
from paddock.algos.job import evaluate


def main(step: Step) -> None:
    evaluate(step)
