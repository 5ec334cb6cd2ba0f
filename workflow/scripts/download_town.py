from paddock.experiment.job import run_job

run_job("paddock.driving.maps.downloads:download_town", shared=True)
