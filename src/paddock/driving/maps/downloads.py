"""CARLA's towns without CARLA: those whose OpenDRIVE files are published under its MIT licence."""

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
}
_MOST_BYTES, _TIMEOUT_S = 2**26, 60


class Download(BaseModel):
    address: str


DOWNLOAD_TOWN = Kind("download_town", details=Download)


def plan_download(town: str, site: SiteSettings) -> Step | None:
    """None if the town is not one of them."""
    for name, sha256 in _SHA256.items():
        if town_key(name) == town_key(town):
            address = f"{(site.towns_url or _ADDRESS).rstrip('/')}/{name}.xodr"
            wanted = {"town": name, "sha256": sha256}
            facts = DOWNLOAD_TOWN.fields(wanted, {}, Download(address=address))
            return Step.plan(RESULTS / "towns" / name, wanted, site=site, **facts)
    return None


def download_town(step: Step) -> Result:
    name, address = f"{step.settings['town']}.xodr", step.details_as(Download).address
    remedy = "Set site.towns_url to a mirror, or site.towns_folder to a folder that has the file."
    log.info("Fetching %s", address)
    try:
        with urllib.request.urlopen(address, timeout=_TIMEOUT_S) as reply:
            content = reply.read(_MOST_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise PaddockError(f"Cannot fetch {address}: {error}. {remedy}") from None
    if (found := hashlib.sha256(content).hexdigest()) != step.settings["sha256"]:
        raise PaddockError(
            f"{address} has the SHA-256 {found}, and not {step.settings['sha256']}. Try again, in "
            f"case it was cut short. {remedy}"
        )
    with atomic_write(step.folder / name) as file:
        file.write(content)
    return Result(found, files=[name])
