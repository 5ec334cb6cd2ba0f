"""paddock's settings for NEAT, as the INI file that neat-python insists on."""

import configparser
import tempfile
from typing import Any

import neat

from paddock.studies.neuroevolution.policies.design import Design
from paddock.studies.neuroevolution.settings import NeatSettings

_SHARE_REDRAWN, _SWITCH_ACTIVATION, _SPECIES_SPARED = 0.1, 0.05, 2


def neat_config(settings: NeatSettings, design: Design) -> neat.Config:
    sections = {
        "NEAT": {
            "pop_size": settings.population,
            # These are required, but read only by the library's own loop.
            "fitness_criterion": "max",
            "fitness_threshold": 0,
            "no_fitness_termination": True,
            "reset_on_extinction": False,
        },
        "DefaultGenome": _genome_section(settings, design),
        "DefaultSpeciesSet": {"compatibility_threshold": settings.species_threshold},
        "DefaultStagnation": {
            "species_fitness_func": "max",
            "max_stagnation": settings.max_stagnation,
            "species_elitism": _SPECIES_SPARED,
        },
        "DefaultReproduction": {
            "elitism": settings.elites,
            "survival_threshold": settings.survival_ratio,
            "min_species_size": settings.elites + 1,  # Or a small one would never have a child.
        },
    }
    parser = configparser.ConfigParser()
    parser.read_dict(sections)
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as file:
        parser.write(file)
        file.flush()
        kinds = neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
        return neat.Config(neat.DefaultGenome, *kinds, file.name)


def _genome_section(settings: NeatSettings, design: Design) -> dict[str, Any]:
    evolving = {
        "init_mean": settings.init_mean,
        "init_stdev": settings.init_sigma,
        "mutate_power": settings.mutate_sigma,
        "mutate_rate": settings.mutate_weight * (1 - _SHARE_REDRAWN),
        "replace_rate": settings.mutate_weight * _SHARE_REDRAWN,
        "min_value": settings.weight_range[0],
        "max_value": settings.weight_range[1],
    }
    always_one = dict.fromkeys(evolving, 0) | {"init_mean": 1, "min_value": 1, "max_value": 1}
    sizes = "init_mean", "init_stdev", "mutate_power", "min_value", "max_value"
    bias = evolving | {key: settings.bias_scale * evolving[key] for key in sizes}
    genes: dict[str, Any] = {"weight": evolving, "bias": bias, "response": always_one}
    return {
        "num_inputs": design.inputs,
        "num_outputs": design.outputs,
        "num_hidden": 0,
        "feed_forward": not design.recurrent,
        "initial_connection": "full_direct",
        "compatibility_disjoint_coefficient": settings.disjoint_coefficient,
        "compatibility_weight_coefficient": settings.weight_coefficient,
        "conn_add_prob": settings.add_link,
        "conn_delete_prob": settings.delete_link,
        "node_add_prob": settings.add_node,
        "node_delete_prob": settings.delete_node,
        "enabled_default": True,
        "enabled_mutate_rate": settings.toggle_link,
        "activation_default": settings.activations[0],
        "activation_options": " ".join(settings.activations),
        "activation_mutate_rate": _SWITCH_ACTIVATION * (len(settings.activations) > 1),
        "aggregation_default": "sum",
        "aggregation_options": "sum",
        "aggregation_mutate_rate": 0,
        **{f"{gene}_{key}": value for gene in genes for key, value in genes[gene].items()},
    }
