"""Settings that name a checkpoint: of another experiment, or any that was kept."""

from pathlib import Path

from paddock.experiment.errors import InputError
from paddock.experiment.steps import RESULTS


def find_checkpoint(key: str, given: Path, experiment_folder: Path) -> Path:
    """`given` is a `model_*.pth` file, or the name of an experiment, for its final model."""
    if given.suffix != ".pth":
        if len(given.parts) > 1:
            raise InputError(f"Setting '{key}': give a .pth file or an experiment's name: {given}.")
        path, remedy = RESULTS / given / "model_final.pth", f"Is experiment {given} finished?"
    else:
        others = sorted(each.name for each in given.parent.glob("*.pth"))
        path, remedy = given, f"That folder has {', '.join(others) or 'no checkpoints'}."
    if not path.is_file():
        raise InputError(f"Setting '{key}': there is no {path}. {remedy}")
    if path.parent.resolve() == experiment_folder.resolve():
        raise InputError(
            f"Setting '{key}': this run would replace {path}. Name the original, in "
            f"{experiment_folder / 'steps'}/train-*/, or give this run its own experiment file."
        )
    return path
