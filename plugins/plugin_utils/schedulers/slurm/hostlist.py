"""Slurm's short form for lists of nodes, such as `gpu[01-03,7],login1`."""

import re
from itertools import product

from ...core.errors import SchedulerError

MAX_NODES = 1_000_000

_ENTRY = r"(?:[^\[\],\s]|\[\d+(?:-\d+)?(?:,\d+(?:-\d+)?)*\])++"


def expand(hostlist: str) -> list[str]:
    if hostlist and not re.fullmatch(rf"{_ENTRY}(?:,{_ENTRY})*", hostlist):
        raise SchedulerError(f"Slurm printed {hostlist[:80]!r}, which is not a list of nodes.")
    names: list[str] = []
    for entry in re.findall(_ENTRY, hostlist):
        parts = re.split(r"[\[\]]", entry)
        for words in product(*(_numbers(part) if index % 2 else [part] for index, part in enumerate(parts))):
            names.append("".join(words))
            _check_size(len(names))
    return names


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for span in ranges.split(","):
        first, _, last = span.partition("-")
        _check_size(len(numbers) + int(last or first) - int(first))
        numbers += (str(number).zfill(len(first)) for number in range(int(first), int(last or first) + 1))
    return numbers


def _check_size(count: int) -> None:
    if count > MAX_NODES:
        raise SchedulerError(f"Slurm printed a list of more than {MAX_NODES:,} nodes.")
