"""The steps between lifetimes: founders, selection, a generation's summary, and the best of all."""

import logging

from paddock.errors import PaddockError
from paddock.files import hash_json
from paddock.seeds import derive_seed, stream
from paddock.store.recording import not_recording
from paddock.store.steps import Result, Step
from paddock.studies.morphology.bodies.founders import draw_founders, looks
from paddock.studies.morphology.bodies.mutation import Breeder, Sterile
from paddock.studies.morphology.bodies.space import DesignSpace
from paddock.studies.morphology.kinds import Founding
from paddock.studies.morphology.records import (
    Birth,
    Outcome,
    id_of,
    load,
    mean_fitness,
    outcomes_in,
    read_births,
    read_generation,
    store,
    survivors,
    write_births,
)
from paddock.studies.morphology.selection import best_first, best_on_average, hold_tournament
from paddock.studies.morphology.settings import SelectionSettings
from paddock.studies.morphology.worlds.catalogue import find_world

log = logging.getLogger(__name__)
_POOL_FILE = "pool.json"


def found(step: Step) -> Result:
    """Generation 0, or any generation of a random search."""
    with not_recording():  # A typo should not show only after the evolution.
        for name in step.details_as(Founding).worlds:
            find_world(name)
    generation, count = step.settings["generation"], step.settings["count"]
    earlier = [each.genome for folder in step.after["earlier"] for each in read_births(folder)]
    seed = derive_seed(step.settings["seed"], "founders", generation)
    genomes = draw_founders(DesignSpace.parse(step.settings["bodies"]), count, seed, earlier)
    if alike := count - len(set(map(looks, genomes)) - set(map(looks, earlier))):
        log.warning("Warning: too few bodies differ, so %d of %d are look-alikes.", alike, count)
    ids = (id_of(generation, index) for index in range(count))
    births = (Birth(i, generation, i, None, None, g) for i, g in zip(ids, genomes, strict=True))
    return write_births(step, births)


def select(step: Step) -> Result:
    """It takes the pool from the selection before it, adds the bodies that are due, and breeds."""
    settings, generation = (
        SelectionSettings.parse(step.settings["selection"]),
        step.settings["generation"],
    )
    pool = [each for folder in step.after["pool"] for each in load(folder / _POOL_FILE)["pool"]]
    kept = "id", "step", *settings.maximise, *settings.minimise
    for summary in step.earlier("arrivals"):
        pool += [{key: each[key] for key in kept} for each in survivors(read_generation(summary))]
    if not pool:
        raise _no_survivor(step.earlier("arrivals")[0])
    if settings.tournament == "aging":
        pool = pool[-(settings.window or 0) :]

    space, mutations = DesignSpace.parse(step.settings["bodies"]), step.settings["mutations"]
    births = []
    for index in range(step.settings["count"]):
        rng = stream(step.settings["seed"], "child", generation, index)
        while True:
            parent = _birth_of(step, winner := hold_tournament(pool, settings, rng))
            try:
                genome, mutation = Breeder(space, rng).mutate(parent.genome, mutations)
                break
            except Sterile:
                pool.remove(winner)
                if not pool:
                    raise
        own = id_of(generation, index)
        births.append(
            Birth(own, generation, f"{parent.lineage}/{own}", parent.id, mutation, genome)
        )
    store(step.folder / _POOL_FILE, {"pool": pool})
    return write_births(step, births, _POOL_FILE)


def sum_up(step: Step) -> Result:
    bodies, generation = outcomes_in(step.earlier("lifetimes")), step.settings["generation"]
    alive = survivors(bodies)
    mean, best = mean_fitness(bodies), max((each["fitness"] for each in alive), default=None)
    failed, name = len(bodies) - len(alive), f"generation_{generation}.json"
    numbers = {"generation": generation, "mean_fitness": mean, "best_fitness": best}
    store(step.folder / name, {**numbers, "failed": failed, "bodies": bodies})
    log.info(
        "%s generation %d: mean fitness %s, best %s, %d of %d failed",
        *(step.experiment_folder.name, generation, mean, best, failed, len(bodies)),
    )
    return Result(hash_json([each | {"step": None} for each in bodies]), files=[name])


def rank(step: Step) -> Result:
    """The best of all generations, or those same candidates in the order of their retrainings."""
    criteria = SelectionSettings.parse(step.settings["criteria"])
    if "retrained" in step.after:
        candidates = {each.id: each for each in read_births(step.after["ranking"][0])}
        order = best_on_average(outcomes_in(step.earlier("retrained")), criteria)
        return write_births(step, (candidates[each] for each in order))
    summaries = step.earlier("generations")
    if not (bodies := survivors(each for one in summaries for each in read_generation(one))):
        raise _no_survivor(summaries[0])
    best = best_first(bodies, criteria)
    return write_births(step, (_birth_of(step, each) for each in best[: step.settings["count"]]))


def _birth_of(step: Step, outcome: Outcome) -> Birth:
    return Birth.read(step.folder.with_name(outcome["step"]), outcome["id"])


def _no_survivor(summary: Step) -> PaddockError:
    return PaddockError(
        f"Every body has failed, the first so: {read_generation(summary)[0]['error']} Check the "
        "world, and the gears and densities under `bodies`."
    )
