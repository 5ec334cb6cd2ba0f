"""`paddock play`: film drives of the suite."""

from paddock.driving.player import call_with_simulator
from paddock.experiment.playing import Films, Request
from paddock.imitation.comparison import suite_of
from paddock.imitation.nocrash import trials_of


def play(request: Request) -> Films:
    request.refuse_body()
    step = suite_of(request.open_step("compare"), request.driver)
    indices = request.chosen(len(trials_of(step)), "route")
    paths = [request.path(f"{request.driver}_route{index}") for index in indices]
    films = list(zip(indices, map(str, paths), strict=True))
    arguments = str(step.folder), request.seed, request.duration_s, films
    records = call_with_simulator(step, "paddock.imitation.film:film_drives", *arguments)
    for path, record in zip(paths, records, strict=True):
        yield path, f"{record['outcome']} after {record['passed_m']} m"
