from paddock.experiment.job import run_job

run_job()
