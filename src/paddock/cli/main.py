"""The `paddock` command. Each subcommand imports what it needs, so that `--help` is quick."""

import sys

import typer

from paddock.cli.bound import bound
from paddock.cli.bundle import bundle
from paddock.cli.clean import clean
from paddock.cli.compare import compare
from paddock.cli.debug import debug
from paddock.cli.doctor import doctor
from paddock.cli.export import export
from paddock.cli.importing import TAKES_FOREIGN_FLAGS, import_script
from paddock.cli.init import init
from paddock.cli.join import join
from paddock.cli.keep import keep
from paddock.cli.listing import list_experiments
from paddock.cli.map import map_town
from paddock.cli.play import play
from paddock.cli.replay import replay
from paddock.cli.status import status
from paddock.cli.stop import stop
from paddock.cli.verify import verify
from paddock.errors import PaddockError, explain

app = typer.Typer(
    help="Tools around paddock's experiments. To run one: snakemake --cores all results/NAME/done",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    init,
    doctor,
    status,
    stop,
    compare,
    bundle,
    verify,
    keep,
    clean,
    play,
    export,
    debug,
    replay,
    join,
    bound,
):
    app.command()(command)
app.command("list")(list_experiments)
app.command("map")(map_town)
app.command("import", context_settings=TAKES_FOREIGN_FLAGS)(import_script)


def main() -> None:
    try:
        app()
    except (PaddockError, OSError) as error:
        sys.exit(f"Error: {explain(error)}")
