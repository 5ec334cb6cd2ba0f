# Stands for any subclass of paddock.Learner that `algo.name` names, so that it gets no settings
# that were tuned for PPO or SAC. Each study has those for it in its own tuned/own.yaml.
