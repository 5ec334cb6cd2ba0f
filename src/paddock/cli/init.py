"""`paddock init`: write an experiment repository that runs on the installed paddock."""

import contextlib
import importlib.metadata
import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

import paddock
from paddock.cli.templates import TEMPLATES, without_other_studies
from paddock.cli.updating import REQUIREMENTS, update_files, write_files
from paddock.config.compose import require_repository
from paddock.errors import InputError, suggestion
from paddock.store.steps import STORE

_DISTRIBUTION = "paddock-lab"
_COPIED = ("Snakefile", "config", "profiles", "workflow")
_EXAMPLES = ("examples/__init__.py", "examples/td3.py")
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
    update: Annotated[
        bool, typer.Option("--update", help="Bring a repository up to date with this paddock.")
    ] = False,
) -> None:
    """Write a ready experiment repository, or update one. It overwrites nothing of yours."""
    if update:
        _update(folder)
        return
    for name in study or []:
        if name not in TEMPLATES:
            raise InputError(f"There is no study '{name}'. {suggestion(name, TEMPLATES)}")
    if taken := [name for name in (*_COPIED, "slurm") if (folder / name).exists()]:
        raise InputError(f"{folder} already has {', '.join(taken)}. Name another folder.")
    own = {name for name in (".gitignore", "README.md", *_EXAMPLES) if (folder / name).exists()}
    for name in sorted(own):  # As in a repository that was just made on a forge.
        print(f"Kept your {name}.")
    files = {name: text for name, text in _files().items() if name not in own}
    write_files(folder, without_other_studies(files, study) if study else files, known=files)
    (folder / "slurm").symlink_to("profiles/slurm")  # Where `--profile slurm` looks.
    print(f"{folder} is ready. Try:\n  cd {shlex.quote(str(folder))}")
    print("  snakemake --cores all --config suite=smoke")


def _update(folder: Path) -> None:
    from paddock.planning.adopting import adopt_earlier_results

    with contextlib.chdir(folder):
        require_repository()
        if Path.cwd() != template().resolve():  # In paddock's own checkout, git updates the files.
            for line in update_files(Path(), _files()):
                print(line)
        if adopted := adopt_earlier_results():
            print(
                f"Moved {adopted:,} steps into {STORE}. They are of an earlier paddock, so the "
                "next command would run them again. To accept them as they are: paddock keep"
            )


def _files() -> dict[str, str]:
    """The text of each that a repository with every study gets."""
    roots = [template() / name for name in (*_COPIED, *_EXAMPLES)]
    paths = (path for root in roots for path in (root, *root.rglob("*")) if path.is_file())
    files = {
        str(path.relative_to(template())): path.read_text("utf-8")
        for path in sorted(paths)
        if path.parent.name != "__pycache__"
    }
    files[REQUIREMENTS] = files[REQUIREMENTS].replace("--editable .", _requirement())
    readme = _README.format(version=paddock.__version__)
    return files | {".gitignore": _IGNORED_BY_GIT, "README.md": readme}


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
