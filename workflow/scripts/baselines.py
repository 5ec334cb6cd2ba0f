from paddock.driving.baselines import score_baselines
from paddock.experiment.job import run_job

run_job(score_baselines)
