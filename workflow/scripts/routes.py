from paddock.driving.routes.job import make_routes
from paddock.experiment.job import run_job

run_job(make_routes, shared=True)
