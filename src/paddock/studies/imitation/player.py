"""`paddock play`: film drives of the suite."""

from paddock.studies.driving.player import call_with_simulator
from paddock.studies.imitation.comparison import suite_of
from paddock.studies.imitation.nocrash import trials_of
from paddock.studies.playing import Films, Request


def play(request: Request) -> Films:
    request.refuse_body()
    step = suite_of(request.open_step("compare"), request.driver)
    indices = request.chosen(len(trials_of(step)), "route")
    paths = [request.path(f"{request.driver}_route{index}") for index in indices]
    films = list(zip(indices, map(str, paths), strict=True))
    arguments = str(step.folder), request.seed, request.duration_s, films
    records = call_with_simulator(step, "paddock.studies.imitation.video:record_drives", *arguments)
    for path, record in zip(paths, records, strict=True):
        yield path, f"{record['outcome']} after {record['passed_m']} m"
