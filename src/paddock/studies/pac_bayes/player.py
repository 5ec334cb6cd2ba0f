"""`paddock play`: film the posterior in environments of the test."""

import dataclasses

from paddock.errors import InputError
from paddock.studies.pac_bayes.certificate import film
from paddock.studies.playing import Films, Request


def play(request: Request) -> Films:
    """An environment is its seed, so `--seed` names one, and episodes count on from it."""
    request.refuse_body()
    request.refuse_other_drivers()
    step = request.open_step("verdict")
    first, count = (step.settings["seeds"][key] for key in ("first_seed", "environments"))
    indices = request.chosen(count, "episode")
    if request.seed is not None:
        first, indices = request.seed, request.indices or [0]
    for seed in (first + index for index in indices):
        path = dataclasses.replace(request, seed=None).path(f"seed{seed}")
        if (filmed := film(step, seed, path)) is None:
            raise InputError(f"To be filmed, {step.settings['robot']['name']} needs a `film`.")
        yield path, "policy {}, cost {:.3f}".format(*filmed)
