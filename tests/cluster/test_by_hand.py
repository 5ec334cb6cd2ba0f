"""Two nodes with no SLURM. Each has a network of its own, and a cable joins them."""

import contextlib
import subprocess

import pytest
from helpers import (
    BIN,
    digest_in,
    events,
    make_repository,
    processes_in,
    samples_done,
    started,
    wait_until,
)
from private_cluster import Network, output_of, require

pytestmark = pytest.mark.cluster
RENDEZVOUS = "192.0.2.1:29400"


@pytest.fixture
def machines():
    require("ip")
    first, second = Network(), Network()
    with first:
        output_of("ip", "link", "add", "one", "type", "veth", "peer", "two", "netns", second.path)
    for number, (machine, cable) in enumerate([(first, "one"), (second, "two")], start=1):
        with machine:
            output_of("ip", "address", "add", f"192.0.2.{number}/24", "dev", cable)
            output_of("ip", "link", "set", cable, "up")
    return first, second


@contextlib.contextmanager
def joined(repository):
    command = [BIN / "paddock", "join", "PPO_smoke", "--node-id=1", f"--rendezvous={RENDEZVOUS}"]
    with subprocess.Popen(command, cwd=repository) as node:
        try:
            yield node
        finally:
            node.kill()


def test_a_node_joins_by_hand_and_again_after_its_death(machines, local_digest, tmp_path):
    first, second = machines
    results = make_repository(tmp_path) / "results/PPO_smoke"
    site = f"algo.ranks=2 site.nodes=2 site.rendezvous={RENDEZVOUS} site.checkpoint_every_s=0"
    with first, started(tmp_path, overrides=site) as snakemake, second:
        with joined(tmp_path):
            snakemake.until(lambda: samples_done(results) > 6000)
        with joined(tmp_path) as node:
            assert node.wait(300) == 0
        assert snakemake.wait(300) == 0, (tmp_path / "output.txt").read_text()
    wait_until(lambda: not processes_in(tmp_path), timeout_s=5)
    assert len(events(results, "resumed")) == 2
    assert len(events(results, "started", "node-0/simulator-0")) == 1
    assert digest_in(tmp_path) == local_digest("algo.ranks=2")
