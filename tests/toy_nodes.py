"""Workers for a job on two nodes. A step's settings say what each does, round by round."""

from helpers import python

from paddock.runtime.spec import ProcessSpec

WORKER = """
import os, pathlib, signal, sys, time
from paddock.errors import InputError
from paddock.runtime import heartbeat

node, folder, *rounds = sys.argv[1:]
folder = pathlib.Path(folder)
lives = folder / f"lives-{node}"
with lives.open("a") as file:
    file.write("x")
life = len(lives.read_text())

def wait_for(name):
    while not (folder / name).exists():
        time.sleep(0.02)

def meet():
    (folder / f"met-{node}-{life}").touch()
    wait_for(f"met-{1 - int(node)}-{life}")

meet()
heartbeat.report_progress(0)
with heartbeat.giving_up_if_hopeless():
    exec(rounds[min(life, len(rounds)) - 1])
"""


def launch_workers(step, supervisor, node):
    supervisor.add(ProcessSpec("simulator", ["sleep", "infinity"]))
    arguments = [str(node), str(step.folder), *step.settings["rounds"][node]]
    argv = [*python(WORKER), *arguments]
    return lambda _: [ProcessSpec("learner", argv, finishes=True, has_heartbeat=True)]
