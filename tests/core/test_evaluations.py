"""What the evaluations share: records that outlast a process, and a check of the returns."""

import pytest

from paddock.algos.agent import Agent
from paddock.algos.settings import NetworkSettings
from paddock.errors import PaddockError
from paddock.runtime.progress import read_progress
from paddock.runtime.records import RecordStore
from paddock.store.steps import Step
from paddock.studies.gymnasium import evaluation as of_gymnasium
from paddock.studies.neuroevolution import evaluation as of_evolution
from paddock.studies.neuroevolution.policies.model import Model
from paddock.studies.neuroevolution.settings import SearchSettings
from paddock.studies.neuroevolution.strategies.interface import make_strategy
from paddock.studies.neuroevolution.trials import design_of
from paddock.training.checkpoints import save_checkpoint


def test_a_new_store_carries_on_with_what_is_missing(tmp_path):
    RecordStore(tmp_path, "drives", 2, ["a_", "b_"]).add(1, {"score": 7}, "b_")
    store = RecordStore(tmp_path, "drives", 2, ["a_", "b_"])
    assert (store.done, store.missing("a_"), store.missing("b_")) == (1, [0, 1], [0])
    store.add(0, {"score": 5}, "b_")
    assert store.read("b_") == [{"score": 5}, {"score": 7}]
    assert "2 of 4 drives" in str(read_progress(tmp_path))


@pytest.mark.parametrize("study", [of_gymnasium, of_evolution])
def test_a_return_that_is_no_number_is_blamed_on_the_environment(tmp_path, study):
    env = {"id": "faulty_envs:Priceless-v0"}
    search = SearchSettings.parse({"env": env, "strategy": {"population": 20}})
    design = design_of(search)
    genes = make_strategy(search.strategy, design, 0).ask(0)[0]
    Model(design, genes).save(tmp_path / "model_final.npz")
    agent = Agent(design.observation_space, design.action_space, NetworkSettings())
    save_checkpoint(tmp_path / "model_final.pth", {"agent": agent.export()})
    read = {"env": env, "episodes": 2, "seed": 0, "model": "final", "encoder": None}
    step = Step(tmp_path, "evaluate", read, {}, {"train": [tmp_path], "evolve": [tmp_path]})
    with pytest.raises(PaddockError, match=r"(?s)(?=.*Priceless-v0)(?=.*(nan|not finite)).* seed"):
        study.evaluate(step)
