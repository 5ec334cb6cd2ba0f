"""Arguments that several commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Report as one JSON object.")]
Name = Annotated[str, typer.Argument(help="An experiment, such as PPO_000.")]
NameOrAll = Annotated[str | None, typer.Argument(help="An experiment. Default: all of them.")]
