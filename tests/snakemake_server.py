"""Fork each Snakemake from a process that has imported it, which saves 2 s of every command.

Nothing of paddock is loaded before the fork. A line of input asks for a command, and a line of
output gives its exit code.
"""

import gc
import importlib
import json
import os
import signal
import sys

from snakemake.cli import main

_ALSO_SLOW = ("hydra", "smart_open", "snakemake.report")

if __name__ == "__main__":
    for name in _ALSO_SLOW:
        importlib.import_module(name)
    gc.freeze()
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        sys.argv, folder, variables, output, timeout_s = json.loads(line)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(variables)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), 1)
        os.dup2(1, 2)
        signal.alarm(timeout_s)
        sys.exit(main())
