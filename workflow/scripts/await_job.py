from paddock.experiment.awaiting import await_job
from paddock.experiment.job import as_job

with as_job() as step:
    await_job(step)
