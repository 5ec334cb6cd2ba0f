"""NEAT, from neat-python's parts.

Its `Checkpointer` is not used. That writes pickles, and saving uses up a node's and a species'
number, so that a run would depend on when it was saved.
"""

import random
from typing import Any

import neat
import numpy as np
from neat.genes import DefaultConnectionGene, DefaultNodeGene
from neat.reporting import ReporterSet
from neat.species import Species

from paddock.runtime import heartbeat
from paddock.seeds import derive_seed
from paddock.studies.neuroevolution.policies.design import Design, Genes
from paddock.studies.neuroevolution.policies.graphs import ACTIVATIONS, LINK, NODE
from paddock.studies.neuroevolution.settings import NeatSettings
from paddock.studies.neuroevolution.strategies.neat_config import neat_config


class _Counter:
    """In place of `itertools.count`, which cannot be read without advancing."""

    def __init__(self, last: int) -> None:
        self.last = last

    def __next__(self) -> int:
        self.last += 1
        return self.last


class _Stagnation(neat.DefaultStagnation):  # type: ignore[misc]
    most_species: int

    def update(self, species: Any, generation: int) -> list[tuple[int, Species, bool]]:
        """The weakest also end if there is no room for all, where the library would raise."""
        weakest_first = super().update(species, generation)
        spared = [key for key, _, has_ended in weakest_first if not has_ended][-self.most_species :]
        return [(key, each, key not in spared) for key, each, _ in weakest_first]


class _Reproduction(neat.DefaultReproduction):  # type: ignore[misc]
    def _adjust_spawn_exact(self, sizes: list[int], total: int, least: int) -> list[int]:
        """The library's takes at most one from each species, and raises if that is too few."""
        while sum(sizes) < total:
            sizes[sizes.index(min(sizes))] += 1
        while sum(sizes) > total:
            sizes[sizes.index(max(sizes))] -= 1
        return sizes


class Neat:
    def __init__(self, settings: NeatSettings, design: Design, seed: int) -> None:
        self.config, self._design, self._seed = neat_config(settings, design), design, seed
        config, reporters = self.config, ReporterSet()
        stagnation = _Stagnation(config.stagnation_config, reporters)
        stagnation.most_species = settings.population // config.reproduction_config.min_species_size
        self._reproduction = _Reproduction(config.reproduction_config, reporters, stagnation)
        self._species = neat.DefaultSpeciesSet(config.species_set_config, reporters)
        self._counters = [_Counter(0), _Counter(0), _Counter(design.outputs - 1)]
        self._reproduction.genome_indexer, self._species.indexer = self._counters[:2]
        config.genome_config.node_indexer = self._counters[2]

        self._seed_library(generation=0)
        genomes = self._reproduction.create_new(
            config.genome_type, config.genome_config, config.pop_size
        )
        self._species.speciate(config, genomes, 0)

    def _seed_library(self, generation: int) -> None:
        """It draws from the global generator."""
        random.seed(derive_seed(self._seed, "neat", generation))

    @property
    def genomes(self) -> list[neat.DefaultGenome]:
        return [g for species in self._species.species.values() for g in species.members.values()]

    def ask(self, generation: int) -> list[Genes]:
        return [self._graph_of(genome) for genome in self.genomes]

    def _graph_of(self, genome: neat.DefaultGenome) -> Genes:
        """The library picks the nodes that matter, and their order."""
        kind = neat.nn.RecurrentNetwork if self._design.recurrent else neat.nn.FeedForwardNetwork
        inputs = self.config.genome_config.input_keys
        slots = {key: slot for slot, key in enumerate([*inputs, *sorted(genome.nodes)])}
        nodes, links = [], []
        for key, _, _, bias, _, incoming in kind.create(genome, self.config).node_evals:
            activation = ACTIVATIONS.index(genome.nodes[key].activation)
            nodes.append((slots[key], activation, bias, len(incoming)))
            links += [(slots[source], weight) for source, weight in incoming]
        heartbeat.beat()
        return {"nodes": np.array(nodes, NODE), "links": np.array(links, LINK)}

    def champion(self, scores: np.ndarray) -> int:
        return int(scores.argmax())

    def tell(self, generation: int, scores: np.ndarray) -> None:
        for genome, score in zip(self.genomes, scores.tolist(), strict=True):
            genome.fitness = score
        self._seed_library(generation + 1)
        config = self.config
        with heartbeat.waiting():  # For thousands of genomes this takes long, and gives no sign.
            children = self._reproduction.reproduce(
                config, self._species, config.pop_size, generation
            )
            self._species.speciate(config, children, generation)
        self._reproduction.ancestors.clear()

    def numbers(self) -> dict[str, float]:
        nodes, links = np.mean([genome.size() for genome in self.genomes], axis=0).tolist()
        hidden = nodes - self._design.outputs
        return {"species": len(self._species.species), "hidden_nodes": hidden, "links": links}

    def state(self) -> dict[str, Any]:
        """In lists, since the order of species, members and genes decides what is drawn."""
        return {
            "counters": [each.last for each in self._counters],
            "innovations": self._reproduction.innovation_tracker.global_counter,
            "species": [
                {
                    "key": each.key,
                    "created": each.created,
                    "last_improved": each.last_improved,
                    # Stagnation reads only the highest.
                    "fitness_history": sorted(each.fitness_history)[-1:],
                    "representative": each.representative.key,
                    "members": list(map(_plain_genome, each.members.values())),
                }
                for each in self._species.species.values()
            ],
        }

    def restore(self, state: dict[str, Any]) -> None:
        for counter, last in zip(self._counters, state["counters"], strict=True):
            counter.last = last
        self._reproduction.innovation_tracker.global_counter = state["innovations"]
        self._species.species = {}
        for stored in state["species"]:
            species = self._species.species[stored["key"]] = Species(
                stored["key"], stored["created"]
            )
            members = {each[0]: _genome_of(*each) for each in stored["members"]}
            species.update(members[stored["representative"]], members)
            species.last_improved = stored["last_improved"]
            species.fitness_history = [*stored["fitness_history"]]


def _plain_genome(genome: neat.DefaultGenome) -> list[Any]:
    nodes = [(each.key, each.bias, each.activation) for each in genome.nodes.values()]
    links = [(e.key, e.innovation, e.weight, e.enabled) for e in genome.connections.values()]
    return [genome.key, nodes, links]


def _genome_of(key: int, nodes: list[Any], links: list[Any]) -> neat.DefaultGenome:
    genome = neat.DefaultGenome(key)
    for number, bias, activation in nodes:
        node = genome.nodes[number] = DefaultNodeGene(number)
        node.bias, node.activation = bias, activation
        node.response, node.time_constant, node.aggregation = 1.0, 1.0, "sum"
    for ends, innovation, weight, is_enabled in links:
        link = genome.connections[tuple(ends)] = DefaultConnectionGene(tuple(ends), innovation)
        link.weight, link.enabled = weight, is_enabled
    return genome
