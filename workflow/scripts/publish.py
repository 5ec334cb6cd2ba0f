from pathlib import Path

from paddock.report.publishing import publish
from paddock.store.builds import require_build


def main(done: str) -> None:
    publish(require_build(Path(done).parent))
