"""`paddock init`: write an experiment repository that runs on the installed paddock."""

import importlib.metadata
import json
import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

import paddock
from paddock.cli.templates import TEMPLATES, keep_only
from paddock.errors import InputError, suggestion

_DISTRIBUTION = "paddock-lab"
_COPIED = ("Snakefile", "config", "profiles", "workflow")
_IGNORED_BY_GIT = "/.snakemake/\n/.venv/\n/results/\n__pycache__/\n"
_README = """\
# Experiments

This repository runs on paddock {version}. To install that, at its pins:

```sh
pip install --requirement workflow/envs/requirements.txt
```

```sh
paddock doctor                               # check this machine
snakemake --cores all --config suite=smoke   # every step, in minutes
snakemake --cores all                        # real results, in results/paper/index.html
snakemake --profile slurm                    # the same on a cluster
```

An experiment is a file in `config/experiment/`, and is built alone as `results/NAME/done`. A suite
is a list of them in `config/suite/`. Facts about the machine, such as SLURM's account and
partition, are in `config/site/local.yaml`. The manual is in `docs/` of paddock's source.
"""


def init(
    folder: Annotated[
        Path, typer.Argument(help="Made if it is not there. Default: this one.")
    ] = Path(),
    study: Annotated[
        list[str] | None,
        typer.Option(help=f"Take only this; repeatable. One of: {', '.join(TEMPLATES)}."),
    ] = None,
) -> None:
    """Write a ready experiment repository. It overwrites nothing."""
    for name in study or []:
        if name not in TEMPLATES:
            raise InputError(f"There is no study '{name}'. {suggestion(name, TEMPLATES)}")
    written = {
        ".gitignore": _IGNORED_BY_GIT,
        "README.md": _README.format(version=paddock.__version__),
    }
    if taken := [name for name in (*_COPIED, "slurm") if (folder / name).exists()]:
        raise InputError(f"{folder} already has {', '.join(taken)}. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name in _COPIED:
        if (source := template() / name).is_dir():
            shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(source, folder / name)
    if study:
        keep_only(study, folder)
    (folder / "slurm").symlink_to("profiles/slurm")  # Where `--profile slurm` looks.
    requirements = folder / "workflow" / "envs" / "requirements.txt"
    requirements.write_text(requirements.read_text().replace("--editable .", _requirement()))
    for name, text in written.items():
        if (folder / name).exists():  # As in a repository that was just made on a forge.
            print(f"Kept your {name}.")
        else:
            (folder / name).write_text(text)
    print(f"{folder} is ready. Try:\n  cd {shlex.quote(str(folder))}")
    print("  snakemake --cores all --config suite=smoke")


def template() -> Path:
    """A wheel carries the workflow inside the package. A checkout has it at its root."""
    package = Path(paddock.__file__).parent
    return package / "template" if (package / "template").exists() else package.parents[1]


def _requirement() -> str:
    """Where this paddock came from, as its installer has recorded it (PEP 610)."""
    record = importlib.metadata.distribution(_DISTRIBUTION).read_text("direct_url.json")
    if not record:
        return f"{_DISTRIBUTION}=={paddock.__version__}"
    origin = json.loads(record)
    if revision := origin.get("vcs_info"):
        # With a name before it, older pips refuse the URL of a local repository.
        return f"{revision['vcs']}+{origin['url']}@{revision['commit_id']}"
    return f"{_DISTRIBUTION} @ {origin['url']}"
