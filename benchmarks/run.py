"""`make bench`: print each figure beside its peer from the same run, and store them."""

import sys

import driving
import feeding
import gpu
import healing
import imitation
import learners
import morphology
import neuroevolution
import pac_bayes

from paddock.errors import suggestion
from paddock.files import write_json
from paddock.store.provenance import code_version, hardware
from paddock.store.steps import RESULTS

_BENCHMARKS = {
    each.__name__: each
    for each in (
        driving.simulator,
        driving.scenarios,
        driving.views,
        driving.training,
        feeding.feeding,
        gpu.gpu,
        learners.sac,
        learners.recurrent,
        imitation.cameras,
        imitation.recording,
        morphology.lifetime,
        morphology.founders,
        neuroevolution.populations,
        pac_bayes.rollouts,
        healing.kills,
        healing.saving,
        healing.memory,
    )
}


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}"


def main(names: list[str]) -> None:
    for name in set(names) - set(_BENCHMARKS):
        sys.exit(f"There is no benchmark '{name}'. {suggestion(name, _BENCHMARKS)}")
    figures = []
    for name in names or _BENCHMARKS:
        for figure in _BENCHMARKS[name]():
            ratio = figure.paddock / figure.peer
            print(
                f"{figure.name}: {_rounded(figure.paddock)} {figure.unit}; "
                f"{figure.peer_name} {_rounded(figure.peer)}; {ratio:.3g} times",
                flush=True,
            )
            figures.append({**figure._asdict(), "ratio": ratio})
        # After each, so that cutting the long last one short loses nothing.
        stored = {"format": 1, "figures": figures, "code": code_version(), "hardware": hardware()}
        write_json(RESULTS / "benchmarks.json", stored)


if __name__ == "__main__":
    main(sys.argv[1:])
