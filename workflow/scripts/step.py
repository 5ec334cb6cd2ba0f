from paddock.runtime.job import run_job

run_job()
