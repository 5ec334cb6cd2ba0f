"""Four terms, each reached in another way. As shipped, they add up to 1111."""

import importlib
import sys
from pathlib import Path

import ones

sys.path.insert(0, str(Path(__file__).parent / "lib"))


def total(path):
    import hundreds

    tens = importlib.import_module("te" + "ns")
    return ones.VALUE + tens.VALUE + hundreds.VALUE + float(Path(path).read_text())
