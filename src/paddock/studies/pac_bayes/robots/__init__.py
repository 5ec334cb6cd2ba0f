"""The built-in robots. Each is a `paddock.studies.pac_bayes.robot.Robot`."""
