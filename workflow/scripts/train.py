from paddock import Step
from paddock.algos.job import train


def main(step: Step) -> None:
    train(step)
