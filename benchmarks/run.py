"""`make bench`: print each figure beside its peer from the same run, and store them."""

import driving

from paddock.experiment.files import write_json
from paddock.experiment.provenance import code_version, hardware
from paddock.experiment.steps import RESULTS


def main() -> None:
    figures = []
    for figure in driving.measure():
        ratio = figure.paddock / figure.peer
        print(
            f"{figure.name}: {figure.paddock:,.0f} {figure.unit}; "
            f"{figure.peer_name} {figure.peer:,.0f}; {ratio:.2f} times",
            flush=True,
        )
        figures.append({**figure._asdict(), "ratio": ratio})
    stored = {"format": 1, "figures": figures, "code": code_version(), "hardware": hardware()}
    write_json(RESULTS / "benchmarks.json", stored)


if __name__ == "__main__":
    main()
