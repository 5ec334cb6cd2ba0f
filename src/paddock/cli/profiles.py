"""Where a profiled step's time went, as two short tables."""

import cProfile
import pstats
import sys
from pathlib import Path

from paddock.store.recorder import PACKAGE

_ROWS = 20


def profile_table(profiler: cProfile.Profile) -> str:
    stats = pstats.Stats(profiler)
    total_s = stats.get_stats_profile().total_tt
    # By file, line and name. `get_stats_profile` would merge the functions that share a name.
    found = stats.stats.items()  # type: ignore[attr-defined]
    rows = [(_label(*place), calls, own_s, all_s) for place, (_, calls, own_s, all_s, _) in found]
    ours = [
        row
        for row, ((file, _, name), _) in zip(rows, found, strict=True)
        if _is_ours(Path(file)) and not name.startswith("<") and row[3] < 0.95 * total_s
    ]
    lines = []
    for title, chosen, column in [
        ("Your functions and paddock's, with all that they call:", ours, 3),
        ("All functions, by their own time:", rows, 2),
    ]:
        lines += ["", title, f"  {'share':>5} {'seconds':>8} {'calls':>10}"]
        for row in sorted(chosen, key=lambda each: each[column], reverse=True)[:_ROWS]:
            spent_s = float(row[column])
            lines.append(f"  {spent_s / total_s:5.0%} {spent_s:8.2f} {row[1]:10,}  {row[0]}")
    return "\n".join([f"\nProfile of {total_s:.1f} s, with the imports.", *lines])


def _is_ours(file: Path) -> bool:
    is_in_repository = file.is_relative_to(Path.cwd()) and not file.is_relative_to(sys.prefix)
    return is_in_repository or file.is_relative_to(PACKAGE)


def _label(file: str, line: int, name: str) -> str:
    if not line:  # It is written in C.
        return name
    roots = [Path(each) for each in sys.path if each and Path(file).is_relative_to(each)]
    shortest = min((str(Path(file).relative_to(root)) for root in roots), key=len, default=file)
    return f"{name}  {shortest}:{line}"
