"""CARLA's towns and benchmarks without CARLA: files that are published under the MIT licence."""

import hashlib
import http.client
import logging
import urllib.request

from pydantic import BaseModel

from paddock.config.settings import SiteSettings
from paddock.driving.maps.catalogue import town_key
from paddock.errors import PaddockError
from paddock.files import atomic_write
from paddock.store.plans import Kind
from paddock.store.steps import RESULTS, Result, Step

log = logging.getLogger(__name__)
# Copyright 2017-2020 Computer Vision Center, Universitat Autonoma de Barcelona. Scenic keeps them.
_ADDRESS = (
    "https://raw.githubusercontent.com/BerkeleyLearnVerify/Scenic/"
    "7529c3e3f5222df4d8cff33a11ef9aebd7f5a11d/assets/maps/CARLA"
)
_SHA256 = {
    "Town01": "97a7f6ac67812567e5c8ee0599cd823b23f80f30f3f97c502212e38b72e2b709",
    "Town02": "953c05f17def231239ffcadba3307628a82d0d335b67b4e29c3098f7aed1dd7d",
    "Town04": "4dddd1560ab7812b0e89cd4a523d8b6f2b93947eafb496d9eeb83cc772116c85",
    "Town06": "a90b613175fa837fdc128ddfaf5ddad25797b128fdbd8cd945974bc21a60496e",
    "Town07": "be730652769e993e27f748ba5793dba9e49d299205146a7a8db0bcd17af877bf",
    "Town10HD": "5d883b799f634030af92be1e9d79d107845540ba04338e8c60e095be1aef7be7",
}
# Of these two, only the hash by which git knows them is on record.
_GIT_BLOB = {
    "Town03": "c8aabd947bcc979001c6034032a49b6f0b74506f",
    "Town05": "88d0a31e2bf4e79c7a49e694e8369a15c9767527",
}
# Copyright 2025 Long Nguyen.
_LONGEST6_ADDRESS = (
    "https://raw.githubusercontent.com/autonomousvision/lead/8bb1118/data/benchmark_routes"
)
_LONGEST6 = {
    "file": "longest6.xml",
    "sha256": "7b59242cfa6df5e024d827431cbf42a5b9d6de4b5c8369ec435f7deb139379a1",
}
LONGEST6_TOWNS = tuple(f"Town0{number}" for number in range(1, 7))
_MOST_BYTES, _TIMEOUT_S = 2**26, 60


class Download(BaseModel):
    address: str


DOWNLOAD_TOWN = Kind("download_town", details=Download)


def plan_download(town: str, site: SiteSettings) -> Step | None:
    """None if the town is not one of them."""
    for name in (*_SHA256, *_GIT_BLOB):
        if town_key(name) == town_key(town):
            known = {"sha256": _SHA256[name]} if name in _SHA256 else {"git_blob": _GIT_BLOB[name]}
            return _plan(f"{name}.xodr", _ADDRESS, {"town": name, **known}, site)
    return None


def plan_longest6(site: SiteSettings) -> Step:
    return _plan(_LONGEST6["file"], _LONGEST6_ADDRESS, _LONGEST6, site)


def _plan(file: str, source: str, wanted: dict[str, str], site: SiteSettings) -> Step:
    address = f"{(site.towns_url or source).rstrip('/')}/{file}"
    fields = DOWNLOAD_TOWN.fields(wanted, {}, Download(address=address))
    return Step.plan(RESULTS / "towns" / file.partition(".")[0], wanted, site=site, **fields)


def download_town(step: Step) -> Result:
    """Or a route file for CARLA's towns."""
    name = (address := step.details_as(Download).address).rpartition("/")[2]
    remedy = "Set site.towns_url to a mirror, or " + (
        "site.towns_folder to a folder that has the file."
        if "town" in step.settings
        else "name your copy in evaluation.routes.file."
    )
    log.info("Fetching %s", address)
    try:
        with urllib.request.urlopen(address, timeout=_TIMEOUT_S) as reply:
            content = reply.read(_MOST_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise PaddockError(f"Cannot fetch {address}: {error}. {remedy}") from None
    digest = hashlib.sha256(content).hexdigest()
    kind, found, wanted = "SHA-256", digest, step.settings.get("sha256")
    if not wanted:
        blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        kind, found, wanted = "git hash", blob, step.settings["git_blob"]
    if found != wanted:
        raise PaddockError(
            f"{address} has the {kind} {found}, and not {wanted}. Try again, in case it was cut "
            f"short. {remedy}"
        )
    with atomic_write(step.folder / name) as file:
        file.write(content)
    return Result(digest, files=[name])
