# Each study has its settings for this learner in its own tuned/ppo.yaml.
name: ppo
