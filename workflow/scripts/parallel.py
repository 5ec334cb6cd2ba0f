from paddock.experiment.job import run_job

run_job("paddock.parallel.job:work_in_parallel")
