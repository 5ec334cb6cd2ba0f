from paddock.runtime.job import as_job
from paddock.store.publishing import publish_milestone

with as_job() as step:
    publish_milestone(step)
