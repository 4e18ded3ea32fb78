"""Which host reads a checkpoint. The plan chooses from the fleet, and a sliced job's inventory has only a part."""

import time
from collections.abc import Sequence
from dataclasses import replace

from ..core.capacity import Room
from ..core.departures import readers
from ..core.fleet import members
from ..core.records import HostRecord
from ..core.steps import Move
from .base import Stage


def within_inventory(stage: Stage, source: HostRecord, moves: Sequence[Move]) -> list[Move]:
    """The same checks, each by a host that this run can reach, or by none."""
    inventory = set(stage.variables["groups"]["all"])
    if all(move.peer in inventory for move in moves):
        return list(moves)
    records = stage.store.records()
    at_hand = [host for host in members(records.hosts.values(), time.time()) if host.name in inventory]
    room = Room(at_hand, [shared.domain for shared in records.fleet.shared])
    return [replace(move, peer=next(iter(readers(room, source, move.workload)), "")) for move in moves if move.workload]
