"""The built-in robots. Each is a `paddock.pac_bayes.robot.Robot`."""
