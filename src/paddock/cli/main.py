"""The `paddock` command. Each subcommand imports what it needs, so that `--help` is quick."""

import sys

import typer

from paddock.cli.map import map_town
from paddock.cli.play import play
from paddock.experiment.errors import PaddockError

app = typer.Typer(
    help="Tools around paddock's experiments. To run one: snakemake --cores all results/NAME/done",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("map")(map_town)
app.command()(play)


def main() -> None:
    try:
        app()
    except (PaddockError, OSError) as error:
        sys.exit(f"Error: {error}")
