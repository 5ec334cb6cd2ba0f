"""`paddock export`: an experiment's policy, for use without paddock."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from paddock.cli.options import Name
from paddock.errors import InputError
from paddock.store.manifest import published_steps, require_manifest
from paddock.store.recording import use_modules_of
from paddock.store.steps import RESULTS


class Format(StrEnum):
    ONNX = "onnx"


class Model(StrEnum):
    FINAL = "final"
    BEST = "best"


def export(
    name: Name,
    form: Annotated[Format, typer.Option("--format")] = Format.ONNX,
    output: Annotated[
        Path | None, typer.Option(help="Default: results/NAME/exports/policy.onnx.")
    ] = None,
    model: Annotated[Model | None, typer.Option(help="Default: the one that was scored.")] = None,
) -> None:
    """Write the deterministic policy with its normaliser, and beside it a description in JSON."""
    from paddock.algos.evaluation import agent_of
    from paddock.algos.onnx_export import export_onnx
    from paddock.planning.adopting import adopt_earlier_results

    adopt_earlier_results()
    manifest = require_manifest(name)
    if members := list(manifest["members"]):
        raise InputError(
            f"{name} has no policy of its own. Name one of its runs: {', '.join(members)}."
        )
    scores_an_agent = any(each.startswith("evaluate-") for each in manifest["steps"])
    step = published_steps(name, "evaluate")[0] if scores_an_agent else None
    if not (step and "encoder" in step.settings):
        raise InputError(
            f"{name} has no policy to export. It must be a driving or Gymnasium experiment whose "
            "policy PPO, SAC or your own learner has trained."
        )
    if model and not step.after["train"]:
        raise InputError(f"{name} scores another's model. Leave out --model, or export that one.")
    path = output or RESULTS / name / "exports" / f"policy.{form}"
    if path.is_dir() or path.suffix == ".json":
        raise InputError(f"--output must name a file such as policy.onnx, and not {path}.")
    use_modules_of(step)
    origin = {"experiment": name, "digest": manifest["digest"]}
    origin["model"] = model or step.settings.get("model")
    for each in export_onnx(agent_of(step, model)[0], path, origin):
        print(each)
