from paddock.experiment.job import run_job

run_job("paddock.pac_bayes.jobs:draw")
