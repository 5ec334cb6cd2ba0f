from paddock.driving.evaluation import evaluate
from paddock.experiment.job import run_job

run_job(evaluate)
