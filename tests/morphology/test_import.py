"""DERL's command line, with configurations in its form."""

import pytest
from helpers import make_repository, paddock

from paddock.errors import InputError
from paddock.importers.derl_evolution import translate
from paddock.importers.writing import write_experiment
from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES

FLAT = """\
RNG_SEED: 1409
NUM_NODES: 16
OUT_DIR: ./somewhere
EVO: {SELECTION_CRITERIA: [__reward__forward], SELECTION_CRITERIA_OBJ: [-1]}
TERRAIN:
  SIZE: [75, 75, 1]  # Half lengths.
  FLAT_LENGTH_RANGE: [75, 75, 1]
"""


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(make_repository(tmp_path))
    return tmp_path


@pytest.fixture
def imported(repository):
    def settings(text, *pairs):
        (repository / "evo.yml").write_bytes(text.encode() if isinstance(text, str) else text)
        write_experiment("Mine", translate(["--cfg", "evo.yml", *pairs]), [], overwrite=True)
        return plan_experiment("Mine", "", STUDIES).settings

    return settings


def test_the_papers_configuration_is_evo_paper(imported):
    ours = plan_experiment("EVO_paper", "seed=1409 selection.window=576", STUDIES).settings
    assert imported(f"{FLAT}PPO:  # Nothing is left here.", "NODE_ID", "3") == ours


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_gives_the_same(imported, encoding):
    small = FLAT.replace("EVO: {", "EVO: {SEARCH_SPACE_SIZE: 8, INIT_POPULATION_SIZE: 4, ")
    assert imported(small.replace("\n", "\r\n").encode(encoding)) == imported(small)


def test_pairs_override_the_file(imported):
    settings = imported(
        "PPO: {MAX_STATE_ACTION_PAIRS: 1e4, NUM_ENVS: 16, TIMESTEPS: 64, BASE_LR: 1e-3}",
        *("EVO.INIT_POPULATION_SIZE", "4", "EVO.SEARCH_SPACE_SIZE", "9", "EVO.NUM_PROCESSES", "2"),
        *("EVO.TOURNAMENT_TYPE", "vanilla_percent", "PPO.USE_CLIP_VALUE_FUNC", "False"),
        *("EVO.SELECTION_CRITERIA", "('__reward__manipulation', '__reward__ctrl')"),
        *("EVO.SELECTION_CRITERIA_OBJ", "[-1, 1]", "ENV.TASK", "manipulation"),
        *("LIMB.HEIGHT_RANGE", "[0.2, 0.5, 0.1]", "EVO.IS_EVO", "false"),
    )
    algo, evolution, selection = settings.algo, settings.evolution, settings.selection
    assert (algo.total_samples, algo.minibatches, algo.learning_rate) == (10_000, 2, 1e-3)
    assert (settings.world, settings.seed, algo.value_clip_range) == ("MVT", 1, None)
    assert (evolution.generations, evolution.children, evolution.search) == (3, 2, "random")
    assert (selection.tournament, selection.entrants_percent) == ("plain", 5)
    assert (selection.maximise, selection.minimise) == (("fitness",), ("control_cost",))
    assert settings.bodies.lengths_m == (0.2, 0.3, 0.4, 0.5)


@pytest.mark.parametrize(
    ("text", "pairs", "told"),
    [
        (FLAT, ["EVO.NUM_PARTICIPANT", "3"], "Did you mean 'EVO.NUM_PARTICIPANTS'"),
        (FLAT, ["NODE_ID"], "KEY VALUE pairs"),
        (FLAT, ["PPO.EPOCHS", "many"], "PPO.EPOCHS: .* 'many'"),
        (FLAT, ["PPO.BATCH_SIZE", "0"], "at least 1"),
        (FLAT, ["EVO.SEARCH_SPACE_SIZE", "100"], "at least 576"),
        (FLAT, ["EVO.SELECTION_CRITERIA_OBJ", "[-1, -1]"], "for each of"),
        (FLAT, ["TERRAIN.SIZE", "[9, 9, 1]"], r"in paddock's FT it is \[75, 75, 1\]"),
        (FLAT, ["ENV.TASK", "patrol"], "transfer.tasks"),
        (FLAT, ["ENV.WALKER", "my_body.xml"], "it is empty, and no setting changes that"),
        (FLAT, ["LIMB.HEIGHT_RANGE", "[0.4, 0.2]"], "first, last, step"),
        ("ENV: {MODULES: [Agent, Terrain]}", [], "does not see it"),
        (FLAT + "RNG_SEED: 2", [], "RNG_SEED twice"),
        ("EVO:\n\tIS_EVO: true", [], r"Cannot read evo.yml(.|\n)*line 2"),
        ("a: &a [*a]", [], "alias"),
        ("[" * 5000, [], "nested"),
        ("#" * 300_000, [], "larger than 256 kB"),
        ("", [], "holds no"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_mistakes_are_named(imported, text, pairs, told):
    with pytest.raises(InputError, match=told):
        imported(text, *pairs)


def test_the_command_says_what_became_of_each_key(repository):
    (repository / "ft.yml").write_text(FLAT)
    arguments = "--name", "Mine", "--cfg", "ft.yml", "EVO.SEARCH_SPACE_SIZE", "600"
    told = paddock("import", "evolution.py", *arguments, folder=repository).stdout
    assert "600 bodies in all" in told and "Not needed: results go to" in told
    assert "Wrote config/experiment/Mine.yaml.\n" in told
