"""Python imports this as it starts, when a step has put this folder on PYTHONPATH."""

import importlib.util
import json
import os
import sys
from pathlib import Path


def _start() -> None:
    here = Path(__file__).parent
    sys.path[:] = [each for each in sys.path if Path(each) != here]
    config = os.environ.get("PADDOCK_RECORDER")
    if config and hasattr(sys, "addaudithook"):  # It came with Python 3.8.
        # By its path, since this Python may have no paddock.
        spec = importlib.util.spec_from_file_location("_recorder", here.parent / "recorder.py")
        assert spec and spec.loader
        recorder = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(recorder)
        recorder.Recorder(json.loads(config)).install()

    # This file has hidden the installation's own sitecustomize, if it has one.
    own = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        importlib.import_module(__name__)
    else:
        sys.modules[__name__] = own


_start()
