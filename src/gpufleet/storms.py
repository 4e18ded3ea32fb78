"""Shortening a storm of kernel messages as syslog would, so that Python reads each kind of line once."""

from collections import Counter
from operator import getitem, itemgetter

from ansible_collections.gpufleet.repair.plugins.module_utils.probes.kernel_lines import (
    LOST_AT_LOAD,
    SHAPES,
    XID_DETAILS,
)

# Lines that are equal but for their digits have their fields in the same columns.
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789abcdef", b"0" * 15)
_MOST_LAYOUTS = 20_000
_LONGEST_LINE = 900


class Storm:
    def __init__(self) -> None:
        self._columns: dict[bytes, slice] = {}

    def fold(self, text: bytes, start: int) -> bytes:
        """Of the whole lines after `start` that differ only in times, pids and the like, the last stands for all."""
        start, end = text.find(b"\n", start) + 1, text.rfind(b"\n")
        if not 0 < start < end or LOST_AT_LOAD.marker.encode() in text:
            return text
        whole = text[start:end]
        lines, layouts = whole.split(b"\n"), whole.translate(_DIGITS_TO_ZERO).split(b"\n")
        if not all(map(self._columns.__contains__, layouts)):
            self._learn(dict(zip(layouts, lines, strict=True)))
        # A loop in Python would be most of the time.
        meanings = list(zip(layouts, map(getitem, lines, map(self._columns.__getitem__, layouts)), strict=True))
        counts, kept = Counter(meanings), []
        for meaning, last in sorted(dict(zip(meanings, range(len(lines)), strict=True)).items(), key=itemgetter(1)):
            count, line = counts[meaning], lines[last]
            if count == 1 or len(line) > _LONGEST_LINE or self._columns[meaning[0]].stop is None:
                kept += [line] * count
            else:
                kept.append(b"message repeated %d times: [ %b" % (count, line))
        return text[:start] + b"\n".join(kept) + text[end:]

    def _learn(self, examples: dict[bytes, bytes]) -> None:
        if len(self._columns) > _MOST_LAYOUTS:
            self._columns.clear()
        for layout in examples.keys() - self._columns.keys():
            self._columns[layout] = _columns_with_meaning(examples[layout].decode("latin-1"))


def _columns_with_meaning(line: str) -> slice:
    """Without an end, unless the line is one plain message that a count can go before."""
    shapes = [shape for shape in SHAPES if shape.marker in line]
    plain = len(shapes) == 1 and line.count(shapes[0].marker) == 1 and len(line) <= _LONGEST_LINE
    if not plain or not (found := shapes[0].pattern.search(line)):
        return slice(None)
    details = filter(None, (pattern.search(line) for pattern in XID_DETAILS))
    start = line.find("message repeated", 0, found.start())
    return slice(found.start() if start < 0 else start, max(each.end() for each in (found, *details)))
