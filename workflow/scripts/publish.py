from paddock.experiment.job import run_job
from paddock.experiment.manifest import publish

run_job(publish)
