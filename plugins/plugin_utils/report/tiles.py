"""The fleet map: one tile for each pool, rack or switch, and in it one square for each host."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..core.records import HostRecord
from ..core.states import State
from ..core.stories import UNAVAILABLE
from .outlook import needs_attention

UNCHECKED = "unchecked"
MOST_TILES = 48
# Up to the first size every host is shown by name. Past the second, healthy hosts are drawn as one shape.
_FEW, _MANY = 24, 1024
# Up to so many hosts in the largest tile: the pixels of a square with its gap, and the squares in a row.
_GRIDS = ((64, 22, 8), (256, 14, 24), (1024, 10, 52), (math.inf, 5, 200))
_WORST_FIRST = (*UNAVAILABLE, State.SUSPECT, UNCHECKED, State.RESTORED, State.ELIGIBLE)


@dataclass(frozen=True, slots=True)
class Tile:
    name: str
    hosts: int
    troubled: int
    columns: int
    squares: list[HostRecord]
    """The first squares. The rest are healthy."""
    names: list[HostRecord]

    @property
    def rows(self) -> int:
        return math.ceil(self.hosts / self.columns)


@dataclass(frozen=True, slots=True)
class Map:
    kind: str
    width: int
    """The least for a tile, in pixels."""
    tiles: list[Tile]
    left_out: list[Tile]


def shade(host: HostRecord) -> str:
    """A host that could not be checked must not look healthy."""
    return UNCHECKED if host.unknown and host.state is State.ELIGIBLE else host.state


def maps(hosts: Sequence[HostRecord]) -> list[Map]:
    """By pool, and by rack and by switch where the policy names them."""
    found = []
    for kind in ("pool", "rack", "switch"):
        groups = defaultdict(list)
        for host in hosts:
            groups[_place(host, kind)].append(host)
        if any(groups) or (groups and kind == "pool"):
            nameless = f"No {kind}" if any(groups) else "Whole fleet"
            found.append(_map(kind, {name or nameless: alike for name, alike in groups.items()}, len(hosts)))
    return found


def _map(kind: str, groups: dict[str, list[HostRecord]], fleet: int) -> Map:
    largest = max(map(len, groups.values()))
    square, columns = next((square, columns) for most, square, columns in _GRIDS if largest <= most)
    tiles = [_tile(name, groups[name], columns, fleet) for name in sorted(groups, key=naturally)]
    if len(tiles) <= MOST_TILES:
        return Map(kind, square * columns, tiles, [])
    tiles.sort(key=lambda tile: -tile.troubled)
    shown = min(MOST_TILES, sum(bool(tile.troubled) for tile in tiles))
    return Map(kind, square * columns, tiles[:shown], tiles[shown:])


def _tile(name: str, hosts: list[HostRecord], columns: int, fleet: int) -> Tile:
    troubled = sorted(filter(needs_attention, hosts), key=lambda host: _WORST_FIRST.index(shade(host)))
    squares = sorted(hosts, key=lambda host: naturally(host.name)) if fleet <= _MANY else troubled
    return Tile(name, len(hosts), len(troubled), columns, squares, squares if fleet <= _FEW else troubled)


def _place(host: HostRecord, kind: str) -> str:
    if kind == "pool":
        return host.pool
    return next((domain.removeprefix(f"{kind}:") for domain in host.domains if domain.startswith(f"{kind}:")), "")


def naturally(name: str) -> str:
    """So that node-2 comes before node-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
