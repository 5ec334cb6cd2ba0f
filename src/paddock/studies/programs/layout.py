"""The copies that run on one node, and what each one's placeholders stand for."""

import functools
from collections import ChainMap
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from paddock.errors import InputError, blaming
from paddock.files import hash_json
from paddock.studies.programs.placeholders import Placeholders, Template, Value
from paddock.studies.programs.settings import Group, ProgramsSettings

_MOST_COPIES = 4096


@dataclass(eq=False)
class Copy:
    group_name: str
    group: Group
    index: int
    ports: dict[str, int]
    gpus: Sequence[str]
    facts: dict[str, Value]
    """Its own placeholders. Other groups have them too, behind this group's name."""
    after: list["Copy"] = field(default_factory=list)
    """Its counterparts in the groups that it starts after."""
    waits_for: list["Copy"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.group_name}-{self.index}"


def in_setting(key: str) -> AbstractContextManager[None]:
    return blaming(f"Setting '{key}'")


class Layout:
    def __init__(self, settings: ProgramsSettings, name: str, output: Path, node: int) -> None:
        self._settings, self._node = settings, node
        self.used: set[str] = set()
        self._shared: dict[str, Value] = {
            "name": name,
            "seed": str(settings.seed),
            "output": str(output.absolute()),
            "node": str(node),
            "nodes": str(settings.site.nodes),
        }
        self.paths = {key: path.absolute() for key, path in settings.paths.items() if path}
        given: dict[str, Value] = {key: str(path) for key, path in self.paths.items()}
        given |= {key: Template(each) for key, each in settings.values.items() if each is not None}
        self._known = ChainMap(self._shared, given)
        self.common = Placeholders(self._known, self.used)
        self.counts = {name: self._count(name, "count", least=1) for name in settings.groups}
        self.gpu_counts = {name: self._count(name, "gpus", least=0) for name in settings.groups}
        self.copies: dict[str, list[Copy]] = {}
        self._across: dict[str, Value] = {}

    def _count(self, name: str, key: str, least: int) -> int:
        with in_setting(f"groups.{name}.{key}"):
            count = self.common.number(getattr(self._settings.groups[name], key))
            if not least <= count <= _MOST_COPIES:
                raise InputError(f"it must be from {least} to {_MOST_COPIES}, but it is {count}.")
        return count

    def fill(
        self,
        ports: Callable[[int], Sequence[int]],
        gpus: Callable[[int], Sequence[str]],
        route_of: Callable[[int], str],
    ) -> list[Copy]:
        """`ports` and `gpus` give that many, and `route_of` a rank's file."""
        nodes = self._settings.site.nodes
        for name, group in self._settings.groups.items():
            count, seen_gpus = self.counts[name], list(map(str, range(self.gpu_counts[name])))
            self.copies[name] = []
            for index in range(count):
                rank = self._node * count + index
                block = ports(len(group.ports)) if group.ports else ()
                named = dict(zip(group.ports, block, strict=True))
                ids = gpus(len(seen_gpus)) if seen_gpus else []
                numbers = {"index": index, "rank": rank, "count": count, "total": count * nodes}
                numbers |= {f"port.{key}": port for key, port in named.items()}
                numbers["unique"] = self._unique_number(name, rank)
                facts: dict[str, Value] = {key: str(each) for key, each in numbers.items()}
                facts |= {"gpu": seen_gpus, "gpu_id": ids, "gpu_of_every_node": seen_gpus * nodes}
                facts["route_file"] = functools.partial(route_of, rank)
                copy = Copy(name, group, index, named, ids, facts)
                for earlier in (self.copies[each] for each in group.after):
                    own = [earlier[index]] if len(earlier) == count else earlier
                    copy.after += own
                    copy.waits_for += earlier if group.waits_for_all else own
                self.copies[name].append(copy)
            for key in ("index", "rank", "unique", *(f"port.{each}" for each in group.ports)):
                self._across[f"{name}.all.{key}"] = [str(c.facts[key]) for c in self.copies[name]]
        return [copy for copies in self.copies.values() for copy in copies]

    def _unique_number(self, group: str, rank: int) -> int:
        """Nine digits, so that it fits a 32-bit integer and is no port that another has."""
        digest = hash_json([self._shared["output"], self._shared["name"], group, rank])
        return 10**8 + int(digest, 16) % (9 * 10**8)

    def placeholders_of(self, copy: Copy, changing: dict[str, Value]) -> Placeholders:
        counterparts = {
            f"{name}.{key}": value
            for name, copies in self.copies.items()
            for key, value in copies[copy.index % len(copies)].facts.items()
        }
        own = ChainMap(changing, copy.facts, counterparts, self._across, self._shared)
        for key in set(own) & {*self._settings.values, *self._settings.paths}:
            raise InputError(f"{{{key}}} is paddock's own. Rename the value or path '{key}'.")
        return Placeholders(own.new_child(self._known.maps[1]), self.used)
