from paddock.driving.training import train_driver
from paddock.experiment.job import run_job

run_job(train_driver)
