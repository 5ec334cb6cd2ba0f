"""Split the user's route files into single routes."""

from collections import Counter
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, canonicalize, tostring

from paddock.driving.maps.xml_files import number, read_children, text
from paddock.errors import InputError, suggestion
from paddock.studies.leaderboard.settings import RouteSelection


class Route(NamedTuple):
    id: str
    town: str
    scenario_types: list[str]
    xml: str
    """A route file with this route alone. The layout of the user's does not change it."""


def read_selection(selection: RouteSelection) -> list[Route]:
    if not (source := selection.file):
        raise InputError("Setting 'routes.file' is missing. Name a leaderboard route file.")
    files = sorted(source.glob("*.xml")) if source.is_dir() else [source]
    routes = [each for file in files for each in read_children(file, "routes", _route) if each]
    if not routes:
        raise InputError(f"Setting 'routes.file': {source} holds no <route>.")
    ids = Counter(each.id for each in routes)
    if twice := [name for name in ids if ids[name] > 1]:
        raise InputError(f"{source} has several routes with the id {twice[0]}. Give each its own.")
    for name in sorted(set(selection.ids or ()) - set(ids)):
        raise InputError(f"Setting 'routes.ids': {source} has no route {name}. {_among(name, ids)}")
    return [each for each in routes if each.id in (selection.ids or ids)]


def _among(name: str, ids: Counter[str]) -> str:
    return suggestion(name, ids) if len(ids) < 50 else f"Its first id is {next(iter(ids))}."


def _route(element: Element) -> Route | None:
    if element.tag != "route":
        return None
    if len(positions := element.findall("waypoints/position")) < 2:
        raise ValueError(
            "it needs <waypoints> with at least two <position>, as in the leaderboard 2.0. The "
            "evaluator does not read the routes of version 1.0."
        )
    for position in positions:
        for axis in "xyz":
            number(position, axis)
    if element.find("scenarios") is None:  # The evaluator fails without it.
        SubElement(element, "scenarios")
    for key in ("id", "town"):
        element.set(key, text(element, key))
    types = [text(each, "type") for each in element.iterfind("scenarios/scenario")]
    xml = canonicalize(f"<routes>{tostring(element, encoding='unicode')}</routes>", strip_text=True)
    return Route(element.attrib["id"], element.attrib["town"], types, xml)
