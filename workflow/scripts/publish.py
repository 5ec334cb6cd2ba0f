from paddock.experiment.manifest import publish
from paddock.experiment.job import run_job

run_job(publish)
