"""Try a CARLA server with a short drive."""

from collections.abc import Iterator
from typing import Any

from paddock.config.settings import SiteSettings
from paddock.driving.carla.one_off_client import call_with_carla
from paddock.errors import PaddockError
from paddock.report.findings import Finding, Verdict

_DRIVE = "paddock.driving.carla.test_drive:drive"
# The expert keeps well within this on the embedded simulator, lane changes included.
_MOST_OFFSET_M = 1.5


def examine_carla(site: SiteSettings) -> Iterator[Finding]:
    """Its own town goes first, as that needs no right to write in its install."""
    try:
        drive = call_with_carla(site, _DRIVE, False)
    except PaddockError as error:
        yield Finding("CARLA", Verdict.LACKING, "No test drive", str(error))
        return
    yield Finding("CARLA", Verdict.OK, f"Server and client are {drive['version']}")
    yield from _judge(drive)
    try:
        yield from _judge(call_with_carla(site, _DRIVE, True))
    except PaddockError as error:
        remedy = f"Use CARLA's own towns, or let it write in its install. {error}"
        yield Finding("CARLA", Verdict.NOTE, "It cannot generate a built-in town", remedy)


def _judge(drive: dict[str, Any]) -> Iterator[Finding]:
    found = (
        "In {town} the expert drove {passed_m} m ({outcome}), within {worst_offset_m:.1f} m of its "
        "route, at {steps_per_s:.0f} steps/s"
    ).format(**drive)
    if drive["outcome"] == "completed" and drive["worst_offset_m"] < _MOST_OFFSET_M:
        yield Finding("CARLA", Verdict.OK, found)
    else:
        remedy = "Try again, as traffic may have been in its way. If it stays so, report it."
        yield Finding("CARLA", Verdict.LACKING, found, remedy)
    if drive["lights"]:
        yield Finding("CARLA", Verdict.NOTE, drive["lights"], "Drivers are shown green there.")
    for kind in drive["idle"]:
        yield Finding("CARLA", Verdict.NOTE, f"No {kind} moved", f"Set traffic.{kind}s to 0.")
