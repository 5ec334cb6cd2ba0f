from paddock.experiment.job import as_job
from paddock.experiment.publishing import publish_milestone

with as_job() as step:
    publish_milestone(step)
