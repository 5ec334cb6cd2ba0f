class Accident:
    pass


class SignalizedJunctionLeftTurn:
    def __init__(self):
        raise ValueError("the junction has no such arm")


class ControlLoss:
    def tick(self):
        raise ZeroDivisionError("a fault in the scenario's code")
