"""`paddock export`: an experiment's policy, for use without paddock."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from paddock.cli.options import Name
from paddock.errors import InputError
from paddock.store.manifest import published_steps, require_manifest
from paddock.store.recording import use_modules_of
from paddock.store.steps import RESULTS, Step


class Format(StrEnum):
    ONNX = "onnx"
    LEADERBOARD = "leaderboard"


class Model(StrEnum):
    FINAL = "final"
    BEST = "best"


def export(
    name: Name,
    form: Annotated[Format, typer.Option("--format")] = Format.ONNX,
    output: Annotated[
        Path | None, typer.Option(help="Default: policy.onnx or agent/, in results/NAME/exports/.")
    ] = None,
    model: Annotated[Model | None, typer.Option(help="Default: the one that was scored.")] = None,
) -> None:
    """Write the deterministic policy as an ONNX file, or as an agent of the CARLA leaderboard."""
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
    if form == Format.LEADERBOARD:
        _export_agent(name, step, model, output or RESULTS / name / "exports" / "agent")
        return
    path = output or RESULTS / name / "exports" / f"policy.{form}"
    if path.is_dir() or path.suffix == ".json":
        raise InputError(f"--output must name a file such as policy.onnx, and not {path}.")
    use_modules_of(step)
    origin = {"experiment": name, "digest": manifest["digest"]}
    origin["model"] = model or step.settings.get("model")
    for each in export_onnx(agent_of(step, model)[0], path, origin):
        print(each)


def _export_agent(name: str, step: Step, model: Model | None, folder: Path) -> None:
    from paddock.algos.evaluation import agent_of
    from paddock.studies.driving.export.writing import POLICY_FILE, write_agent

    if "task" not in step.settings:
        raise InputError(f"{name} does not drive. Export it with --format onnx.")
    is_taken = folder.is_file() or any(folder.glob("*"))
    if is_taken and not (folder / POLICY_FILE).exists():
        raise InputError(f"--output must name a new folder or an earlier export, and not {folder}.")
    use_modules_of(step)
    code = step.settings["encoder"], step.settings.get("learner")
    for each in write_agent(folder, agent_of(step, model)[0], step.settings["task"], *code):
        print(each)
