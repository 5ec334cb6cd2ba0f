from paddock.experiment.job import run_job

run_job("paddock.driving.routes.job:make_routes", shared=True)
