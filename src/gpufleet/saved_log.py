"""Find kernel events in a saved log of any size, whatever wrote it."""

import math
import re
from collections.abc import Iterable
from functools import cache
from itertools import chain

import hyperscan

from ansible_collections.gpufleet.repair.plugins.module_utils.probes.kernel_events import Events
from ansible_collections.gpufleet.repair.plugins.module_utils.probes.kernel_lines import (
    LOST_AT_LOAD,
    SHAPES,
    Message,
    Shape,
    parse,
)
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError

from .storms import Storm

_CONTEXT = 1024
_DETAILED_EVENTS, _MOST_EVENTS = 1000, 3000
# With this many markers in a chunk, folding the next one costs less than reading it.
_STORM = 300
_COLOUR = re.compile(rb"\x1b\[[0-9;]{0,40}[mK]")
_JOURNAL_BYTES = re.compile(rb'"MESSAGE":\[([\d,]+)\]')
_SYSLOG_TAG = re.compile(r":\d\d:\d\d[\d.,:+Z-]* [\w.-]+ ([\w./@-]+)(?:\[\d+\])?: ")
_KERNEL_TAGS = frozenset({"kernel", "kern", "klogd", "kmsg", "dmesg", "vmunix", "unknown"})
_OTHER_TRANSPORT = re.compile(r'"_TRANSPORT" ?: ?"(?!kernel")')
_REPEATED = re.compile(r"message repeated (\d{1,9}) times: \[")

# Mail and tickets wrap, quote and escape a line, and pagers spell out its colours.
_MENTION, _GAP = "Xid", r"[\s>\\]{0,12}"
_INTACT = re.compile(rb"(?:(?<=NVRM: Xid) \((?:PCI:)?|(?<=SXid) \(PCI:)[0-9a-fA-F:]{10}[^)\n]{0,44}\): \d")
_ADDRESS = rf"{_GAP}\({_GAP}(?:PCI:)?{_GAP}([0-9a-fA-F]{{4,8}}:[0-9a-fA-F]{{2}}:[0-9a-fA-F]{{2}})"
_REWRITTEN = re.compile(rf"{_ADDRESS}(?:[^)]{{0,40}}\){_GAP}:{_GAP}(\d{{1,5}}){_GAP},(.*))?")


class SavedLog:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self.events = Events(_DETAILED_EVENTS)
        self.size = 0
        self.from_programs = 0
        """Lines that look like kernel events, but that the log says a program wrote."""
        self.garbled = ""
        """The first Xid or SXid whose code cannot be read."""
        self._scan(chunks)

    def _scan(self, chunks: Iterable[bytes]) -> None:
        text, done, offset, storm, stormy = b"", 0, 0, Storm(), False
        for chunk in chain(chunks, [b""]):
            self.size += len(chunk)
            text, carried = _clean(text + chunk), len(text)
            text = storm.fold(text, carried) if stormy else text
            # The end of the text waits for the next chunk, which may hold the rest of a message.
            limit = max(done, len(text) - _CONTEXT) if chunk else len(text)
            markers = self._read_between(text, done, limit, offset)
            stormy = markers >= _STORM or (stormy and len(text) < len(chunk) // 2)
            if len(self.events) > _MOST_EVENTS:
                raise InputError(f"The log has over {_MOST_EVENTS:,} kinds of event. Give the log of one host.")
            dropped = max(0, limit - _CONTEXT)
            text, done, offset = text[dropped:], limit - dropped, offset + dropped

    def _read_between(self, text: bytes, done: int, limit: int, offset: int) -> int:
        hits: list[tuple[int, int]] = []
        _markers().scan(text, lambda index, _start, end, _flags, _context: hits.append((index, end)))
        previous = [0] * (len(SHAPES) + 1)
        for index, end in hits:
            if done < end <= limit:
                floor = max(previous[index], end - _CONTEXT)
                if index < len(SHAPES):
                    self._read(SHAPES[index], text, floor, end, offset)
                elif not _INTACT.match(text, end):
                    self._read_rewritten(text, floor, end, offset)
            previous[index] = end
        return len(hits)

    def _read(self, shape: Shape, text: bytes, floor: int, at: int, offset: int) -> None:
        """Read the message whose marker ends at `at`. A long line counts only near the marker."""
        start = max(floor, text.rfind(b"\n", floor, at) + 1)
        end = -1 if shape is LOST_AT_LOAD else text.find(b"\n", at, at + _CONTEXT)
        line = text[start : end if end >= 0 else at + _CONTEXT].decode(errors="replace")
        found = shape.pattern.search(line)
        if found and found.start() < at - start:
            sample = found[0] + line[found.end() :].partition("\n")[0]
            self._add(shape.read(found), line[: found.start()], sample, offset + at)

    def _read_rewritten(self, text: bytes, floor: int, at: int, offset: int) -> None:
        before = text[floor:at].rpartition(b"\n")[2].decode(errors="replace")
        found = _REWRITTEN.match(text[at : at + _CONTEXT].decode(errors="replace"))
        if not found:
            return
        address, code, rest = found.groups()
        line = f"{'SXid' if before.endswith('SXid') else 'NVRM: Xid'} (PCI:{address}): {code}, {rest}"
        if message := parse(line := " ".join(line.split())):
            self._add(message, before, line, offset + at)
        else:
            self.garbled = self.garbled or _MENTION + found[0]

    def _add(self, message: Message, before: str, line: str, place: int) -> None:
        count = math.prod(map(int, _REPEATED.findall(before)))
        tag = _SYSLOG_TAG.search(before)
        if (tag and tag[1] not in _KERNEL_TAGS) or ('{"' in before and _OTHER_TRANSPORT.search(before + line)):
            self.from_programs += count
        else:
            self.events.add(message, " ".join(line.split()), 0, place, count)


@cache
def _markers() -> hyperscan.Database:
    markers, database = [*(re.escape(shape.marker) for shape in SHAPES), _MENTION], hyperscan.Database()
    database.compile([marker.encode() for marker in markers], ids=list(range(len(markers))))
    return database


def _clean(text: bytes) -> bytes:
    # Kernel messages are ASCII, so without its NULs UTF-16 reads like any other log.
    text = text.replace(b"\0", b"").replace(b"\r", b"\n")
    # The journal's JSON gives a message with a control character as a list of bytes.
    if text.find(b'"__CURSOR"', 0, 8 * _CONTEXT) >= 0:
        text = _JOURNAL_BYTES.sub(_as_text, text)
    if b"\xa0" in text:  # A log pasted from a web page has no-break spaces.
        text = text.replace(b"\xc2\xa0", b" ").replace(b"\xa0", b" ")
    return _COLOUR.sub(b"", text) if b"\x1b" in text else text


def _as_text(found: re.Match[bytes]) -> bytes:
    codes = (int(code[:3]) for code in found[1].split(b",") if code)
    return b'"MESSAGE":"%b"' % bytes(code if 32 <= code < 127 else 32 for code in codes)
