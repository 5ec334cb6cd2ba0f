# Each study has its settings for this learner in its own tuned/sac.yaml.
name: sac
