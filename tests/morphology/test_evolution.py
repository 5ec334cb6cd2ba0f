"""Selection and lifetimes, in this process."""

import itertools
from collections import Counter

import numpy as np
import pytest
from helpers import ROOT, make_repository, placed, read
from unimals import QUADRUPED

from paddock.algos.runner import Runner
from paddock.config.compose import compose
from paddock.errors import InputError, PaddockError
from paddock.store.steps import Result
from paddock.studies.morphology import generations, lifetimes
from paddock.studies.morphology.bodies.founders import looks
from paddock.studies.morphology.pictures.plots import rows_of
from paddock.studies.morphology.plan import plan
from paddock.studies.morphology.records import (
    Birth,
    file_of,
    mean_fitness,
    read_births,
    read_generation,
    store,
    write_births,
)
from paddock.studies.morphology.selection import best_on_average, hold_tournament
from paddock.studies.morphology.settings import SelectionSettings


def steps_in(folder, overrides="", name="EVO_smoke"):
    return plan(folder / name / "steps", compose(ROOT / "config", name, overrides)).own


def evolve(folder, overrides, fitness_of):
    """Each generation's bodies, with `fitness_of` in place of a lifetime. None is a failure."""

    def live(step):
        files = []
        for birth in read_births(step.after["bodies"][0])[slice(*step.settings["places"])]:
            store(step.folder / file_of("unimal_init", birth.id), birth.plain())
            fitness = fitness_of(birth)
            files.append(file_of("error_metadata" if fitness is None else "metadata", birth.id))
            told = {"error": "It blew up."} if fitness is None else {"fitness": fitness}
            store(step.folder / files[-1], birth.without_genome() | told)
        return Result("", files=files)

    work = {"founders": generations.found, "selection": generations.select, "lifetimes": live}
    work["generation"] = generations.sum_up
    steps = list(itertools.takewhile(lambda each: each.kind in work, steps_in(folder, overrides)))
    for step in steps:
        step.save()
        step.finish(work[step.kind](step))
    return [read_generation(step) for step in steps if step.kind == "generation"]


def winners(pool, times=4000, **settings):
    settings, rng = SelectionSettings(**settings), np.random.default_rng(0)
    counts = Counter(hold_tournament(pool, settings, rng)["id"] for _ in range(times))
    return [counts[each["id"]] / times for each in pool]


@pytest.mark.parametrize(
    ("settings", "entrants"),
    [({}, 4), ({"entrants_percent": 30}, 3), ({"entrants_percent": 5}, 2)],
)
def test_a_body_wins_as_often_as_its_rank_says(settings, entrants):
    pool = [{"id": rank, "fitness": rank} for rank in range(10)]
    expected = np.diff((np.arange(11) / 10) ** entrants)
    assert np.allclose(winners(pool, **settings), expected, atol=0.025)


def test_with_several_criteria_the_whole_front_wins():
    points = (9, 9), (5, 2), (1, 1), (4, 3), (None, 1)
    pool = [{"id": n, "training_fitness": f, "effort": e} for n, (f, e) in enumerate(points)]
    shares = winners(pool, 900, entrants=80, maximise=["training_fitness"], minimise=["effort"])
    assert np.allclose(shares, [1 / 3, 1 / 3, 1 / 3, 0, 0], atol=0.05) and shares[3:] == [0, 0]


def test_a_plain_tournament_removes_losers_but_never_the_best():
    pool = [{"id": rank, "fitness": rank} for rank in range(10)]
    winners(pool, 1, tournament="plain")
    assert len(pool) == 9
    winners(pool, 100, tournament="plain")
    assert pool == [{"id": 9, "fitness": 9}]


@pytest.mark.parametrize("lag", [1, 3])
def test_parents_are_the_newest_survivors_a_lag_behind(tmp_path, lag):
    sizes = f"evolution={{founders:6,children:6,generations:7,lag:{lag},bodies_per_job:6}}"
    # The old would win if they could. A third fail.
    bodies = evolve(
        tmp_path,
        f"{sizes} selection.window=8",
        lambda birth: None if int(birth.id[-1]) % 3 == 0 else -birth.generation,
    )
    by_id, ages = {each["id"]: each for generation in bodies for each in generation}, Counter()
    for child in itertools.chain(*bodies[1:]):
        parent = by_id[child["parent"]]
        assert "error" not in parent and child["lineage"] == f"{parent['lineage']}/{child['id']}"
        newest = max(child["generation"] - lag, 0)
        ages[newest - parent["generation"]] += 1
    assert set(ages) == {0, 1} and mean_fitness(bodies[3]) == -2


def test_selection_improves_what_is_selected_for_and_random_search_does_not(tmp_path):
    sizes = "evolution={founders:12,children:12,generations:6,bodies_per_job:12}"

    def density(birth):
        genomes.append(birth.genome)
        return birth.genome.limb_density

    genomes = []
    evolved = evolve(tmp_path, sizes, density)
    assert mean_fitness(evolved[-1]) > 900 > 850 > mean_fitness(evolved[0])
    genomes = []
    drawn = evolve(tmp_path, f"{sizes} evolution.search=random", density)
    assert drawn[0] == evolved[0] and mean_fitness(drawn[-1]) < 850
    assert len(set(map(looks, genomes))) == 84 and not any(each["parent"] for each in drawn[-1])


def test_a_winner_that_cannot_change_yields_to_another(tmp_path):
    overrides = "evolution.mutations=[grow_limb] evolution.founders=8 selection.entrants=50"
    overrides += " bodies.most_limbs=4 bodies.founder_limbs=[2,4] evolution.generations=1"
    founders, children = evolve(tmp_path, overrides, lambda birth: birth.genome.limb_count)
    limbs = {each["id"]: each["fitness"] for each in founders}
    assert max(limbs.values()) == 4 and all(limbs[each["parent"]] < 4 for each in children)


def test_a_mistyped_test_task_stops_the_first_step(tmp_path):
    with pytest.raises(InputError, match="unimals:NOWHERE"):
        generations.found(steps_in(tmp_path, "transfer.tasks=['unimals:NOWHERE']")[0])


def test_with_no_survivor_the_run_says_why(tmp_path):
    with pytest.raises(PaddockError, match="Every body has failed, the first so: It blew up"):
        evolve(tmp_path, "", lambda _: None)


def test_generations_within_the_lag_do_not_wait_for_each_other(tmp_path):
    steps = {e.folder: e for e in steps_in(tmp_path, "evolution.generations=5 evolution.lag=3")}

    def ancestors(step):
        direct = [steps[folder] for role in step.after.values() for folder in role]
        return {step.folder}.union(*map(ancestors, direct))

    last = next(e for e in steps.values() if e.milestone == ("generation_5.json", ()))
    waited_for = [steps[each] for each in ancestors(last) if steps[each].kind == "generation"]
    assert sorted(each.settings["generation"] for each in waited_for) == [0, 1, 2, 5]


def test_more_generations_keep_every_step_of_the_evolution(tmp_path):
    def names(overrides):
        return {each.folder.name: each for each in steps_in(tmp_path, overrides)}

    before, after = names(""), names("evolution.generations=3 site.workers=3")
    dropped = [before[each] for each in before.keys() - after.keys()]
    assert all(e.kind in ("ranking", "survey") or e.settings["life"] > 0 for e in dropped)
    paper = [e for e in steps_in(tmp_path, "", "EVO_paper") if e.settings.get("life") == 0]
    assert len(paper) == 4000 and paper[0].settings["algo"]["total_samples"] == 5_000_000


@pytest.mark.parametrize(
    ("overrides", "told"),
    [
        ("world=ft", "Did you mean 'FT'"),
        ("transfer.tasks=[patrl]", "Did you mean 'patrol'"),
        ("world=nowhere:WORLD", "there is no module nowhere"),
        ("selection.maximise=[]", "both empty"),
        ("selection.minimise=[fitness]", "Remove one"),
        ("evolution.mutations=[grow]", "'grow_limb'"),
        ("evolution.lag=0", "evolution.lag"),
        ("evolution.children=100000", "the most is 100,000"),
        ("bodies.most_limbs=4", "founder_limbs has 8"),
        ("bodies.ranges_deg=[[10,30]]", "hold 0"),
        ("algo.ranks=2", "one process"),
        ("algo.minibatches=999", "number of environments"),
    ],
)
def test_bad_settings_are_refused_before_anything_runs(tmp_path, overrides, told):
    with pytest.raises(InputError, match=told):
        steps_in(tmp_path, overrides)


def group_of(folder, genomes, overrides=""):
    founders, group, *_ = steps_in(folder, f"site.checkpoint_every_s=0 {overrides}")
    write_births(founders, (Birth(str(n), 0, str(n), None, None, g) for n, g in enumerate(genomes)))
    return group


def test_a_lifetime_resumes_and_a_finished_one_is_not_repeated(tmp_path, monkeypatch):
    calm = lifetimes.live(group_of(tmp_path / "calm", [QUADRUPED] * 2))
    step, updates, update = group_of(tmp_path, [QUADRUPED] * 2), [], Runner.update

    def counted(learner):
        updates.append(learner.updates)
        if len(updates) == 12:
            raise KeyboardInterrupt
        return update(learner)

    monkeypatch.setattr(Runner, "update", counted)
    with pytest.raises(KeyboardInterrupt):
        lifetimes.live(step)
    assert lifetimes.live(step) == calm
    assert updates == [*range(8), 0, 1, 2, 3, *range(3, 8)]
    assert not list(step.folder.glob("learning_*"))
    written = sorted(step.folder.glob("*/0.*"), key=lambda path: path.stat().st_mtime_ns)
    assert len(written) == 6 and written[-1].parent.name == "metadata"

    (step.folder / "models/1.pt").unlink()
    assert lifetimes.live(step) == calm and updates[17:] == [*range(8)]


def test_a_body_that_is_still_among_the_best_is_not_retrained_again(tmp_path, monkeypatch):
    def retrain(overrides, genome):
        steps = placed("EVO_smoke", f"algo.total_samples=256 {overrides}").plan.own
        step = next(each for each in steps if each.label == "best, retrained")
        ranking = next(each for each in steps if each.kind == "ranking")
        write_births(ranking, [Birth("0", 0, "0", None, None, genome)])
        step.finish(result := lifetimes.live(step))
        return result

    monkeypatch.chdir(make_repository(tmp_path))
    first = retrain("", QUADRUPED)
    assert retrain("evolution.generations=3", QUADRUPED._replace(head_density=900.0)) != first
    assert retrain("lifetime.max_episode_steps=9", QUADRUPED) != first
    monkeypatch.setattr(lifetimes, "runner_for", None)
    assert retrain("evolution.generations=4", QUADRUPED) == first


def test_a_body_that_blows_up_is_recorded_and_the_next_lives(tmp_path):
    hinges = tuple(each._replace(gear=1e13) for each in QUADRUPED.limbs[0].hinges)
    step = group_of(tmp_path, [QUADRUPED.with_limb((0,), hinges=hinges), QUADRUPED])
    files = lifetimes.live(step).files
    assert "mjWARN_BAD" in read(step.folder / "error_metadata/0.json")["error"]
    assert "metadata/0.json" not in files and "metadata/1.json" in files


def test_a_body_learns_to_move_and_is_scored_on_other_episodes(tmp_path):
    step = group_of(tmp_path, [QUADRUPED], "algo.total_samples=20000 lifetime.envs=16")
    lifetimes.live(step)
    told, curves = read(step.folder / "metadata/0.json"), read(step.folder / "rewards/0.json")
    first = next(each for each in curves["task"] if each is not None)
    assert told["fitness"] > abs(first) + 15 and told["x_m"] == pytest.approx(
        told["fitness"] / 50, abs=0.01
    )
    assert told["fitness"] == pytest.approx(np.mean(told["episode_fitness"]), abs=0.01)
    assert told["training_fitness"] == pytest.approx(np.mean(curves["task"][-3:]), abs=0.01)
    assert told["training_fitness"] != told["fitness"]


def test_candidates_are_ranked_by_their_mean_and_a_failure_comes_last():
    fitness = {"lucky": [90, 10], "steady": [55, 55], "fragile": [99, None], "tied": [50, 50]}
    lives = [
        {"id": body} | ({"error": "It blew up."} if own[at] is None else {"fitness": own[at]})
        for at in range(2)
        for body, own in fitness.items()
    ]
    assert best_on_average(lives, SelectionSettings()) == ["steady", "lucky", "tied", "fragile"]


def test_no_lifetime_both_chooses_the_champion_and_scores_it(tmp_path):
    lives = {}
    for step in (each for each in steps_in(tmp_path, name="EVO_000") if each.kind == "lifetimes"):
        lives.setdefault(step.label, set()).add(step.settings["life"])
    choosing, scoring = lives["best, retrained"], lives["champion, retrained"]
    assert len(choosing) == len(scoring) == 3 and not scoring & {*choosing, *lives["generation 0"]}


def test_the_lineages_rows():
    parents = {"a": None, "b": None, "c": "a", "d": "a", "e": "c"}
    rows = rows_of([{"id": key, "parent": parent} for key, parent in parents.items()])
    assert rows == {"b": 0, "a": 1, "d": 1, "c": 2, "e": 2}
