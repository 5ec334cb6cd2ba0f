"""`paddock replay`: play an episode in which an environment failed, in this process."""

from pathlib import Path
from typing import Annotated

import typer

from paddock.store.steps import Step


def replay(
    file: Annotated[Path, typer.Argument(help="The failed_episode_*.npz that the error named.")],
    debug: Annotated[bool, typer.Option("--pdb", help="Open the debugger where it fails.")] = False,
) -> None:
    """Play a failed episode again, with its seed and actions. Exit 1 if it fails again."""
    import pdb
    import traceback

    from paddock.envs.replayable import read_failed_episode
    from paddock.envs.settings import EnvSettings
    from paddock.studies.neuroevolution.arenas.separate import make_task

    seed, episode = read_failed_episode(file)
    settings = EnvSettings.parse(Step.load(file.parent).settings["env"] | {"own_process": False})
    with make_task(settings, seed=seed) as env:
        try:
            env.replay(episode)
        except Exception as error:
            traceback.print_exception(error)
            if debug:
                pdb.post_mortem(error.__traceback__)
            raise typer.Exit(1) from None
    print(f"The episode with seed {episode['seed']} did not fail this time.")
