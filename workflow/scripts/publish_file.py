from pathlib import Path

from paddock.store.builds import require_build
from paddock.store.publishing import publish_file


def main(file: str) -> None:
    publish_file(require_build(Path(file).parent), Path(file).name)
