from paddock.runtime.awaiting import await_job
from paddock.runtime.job import as_job

with as_job() as step:
    await_job(step)
