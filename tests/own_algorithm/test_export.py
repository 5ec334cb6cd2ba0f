"""onnxruntime gives `Agent.act`'s actions, fed from the description alone."""

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from helpers import read

from paddock import Agent
from paddock.algos.choice import parse_algo
from paddock.algos.onnx_export import export_onnx
from paddock.algos.settings import NetworkSettings
from paddock.training.ranks import Ranks

VECTOR, WIDE = spaces.Box(-9, 9, (5,)), spaces.Box(np.float32([-3, 10]), np.float32([1, 30]))
VIEW = spaces.Dict(view=spaces.Box(0, 255, (36, 40, 3), np.uint8), state=VECTOR, critic_only=WIDE)
CASES = {
    "vector": (
        VECTOR,
        spaces.Box(0, np.inf, (2, 2)),
        {"continuous_head": "gaussian"},
        {"hidden_places": [1]},
    ),
    "image": (VIEW, WIDE, {"layer_norm": True}, {}),
    "gru": (VECTOR, spaces.Discrete(4, start=-1), {"recurrent": "gru"}, {"has_action_masks": True}),
    "lstm": (
        VECTOR,
        spaces.MultiDiscrete([2, 3]),
        {"recurrent": "lstm"},
        {"has_action_masks": True},
    ),
    "own": (VECTOR, spaces.Box(-9, 9, (2,), np.int16), {}, {"algo": "own"}),
}


@pytest.mark.parametrize("case", CASES)
def test_onnxruntime_acts_as_the_agent_does(case, tmp_path):
    observations, actions, network, more = CASES[case]
    if case == "own":
        more |= {"learner": parse_algo({"name": "own_learners:OwnMemory"})}
    torch.manual_seed(0)
    agent = Agent(observations, actions, NetworkSettings(normalise_inputs=True, **network), **more)
    agent.adapt_to(3 * torch.randn(9, agent.layout.numbers) + 1, Ranks())
    for weights in agent.head.parameters():
        weights.data.normal_(std=0.3)
    export_onnx(agent, tmp_path / "policy.onnx", {})
    session, told = (
        onnxruntime.InferenceSession(tmp_path / "policy.onnx"),
        read(tmp_path / "policy.json"),
    )
    assert [each.name for each in session.get_inputs()] == [e["name"] for e in told["inputs"]]

    rng, seen = np.random.default_rng(0), set()
    for batch in (1, 7):
        agent.reset()
        state = np.zeros((batch, agent.state_size), np.float32)
        for _ in range(5):
            given = {
                each["name"]: rng.uniform(
                    0, 255 if each["dtype"] == "uint8" else 5, (batch, *each["shape"][1:])
                ).astype(each["dtype"])
                for each in told["inputs"]
            }
            if "action_mask" in given:
                given["action_mask"][:, 2::2] = (
                    rng.random(given["action_mask"][:, 2::2].shape) < 0.5
                )
            found, *rest = session.run(None, given | ({"state": state} if agent.state_size else {}))
            state = rest[0] if rest else state
            seen_by_act = given.get("observation")
            if case == "image":
                seen_by_act = {"view": given["view"], "state": given["observation.state"]}
            expected = agent.act(seen_by_act, given.get("action_mask"))
            assert found.dtype == expected.dtype == told["outputs"][0]["dtype"]
            np.testing.assert_allclose(found, expected, atol=1e-4)
            seen |= set(found.flat)
    assert len(seen) > 2
