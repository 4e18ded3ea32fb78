"""Find kernel events in a saved log of any size, whatever wrote it."""

import gzip
import re
import zlib
from collections.abc import Iterator
from io import BufferedReader

import hyperscan

from ansible_collections.gpufleet.repair.plugins.module_utils.probes.kernel_events import Events
from ansible_collections.gpufleet.repair.plugins.module_utils.probes.kernel_lines import LOST_AT_LOAD, SHAPES, Shape
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError

CHUNK = 1 << 18
_CONTEXT = 1024
_MOST_EVENTS = 10_000
_PACKED = {
    b"\xfd7zXZ": "xzcat",
    b"BZh": "bzcat",
    b"\x28\xb5\x2f\xfd": "zstdcat",
    b"PK\x03\x04": "unzip -p",
    b"LPKSHHRH": "journalctl --file",
}
_COLOUR = re.compile(rb"\x1b\[[0-9;]{0,40}[mK]")
_SYSLOG_TAG = re.compile(r":\d\d:\d\d[\d.,:+Z-]* [\w.-]+ ([\w./@-]+)(?:\[\d+\])?: ")
_KERNEL_TAGS = frozenset({"kernel", "kern", "klogd", "kmsg", "dmesg", "vmunix", "unknown"})
_OTHER_TRANSPORT = re.compile(r'"_TRANSPORT" ?: ?"(?!kernel")')
_REPEATED = re.compile(r"message repeated (\d{1,9}) times: \[")


class SavedLog:
    def __init__(self, file: BufferedReader) -> None:
        self.events = Events(_MOST_EVENTS)
        self.size = 0
        self.from_programs = 0
        """Lines that look like kernel events, but that the log says a program wrote."""
        self._markers = hyperscan.Database()
        self._markers.compile([re.escape(shape.marker).encode() for shape in SHAPES], ids=list(range(len(SHAPES))))
        self._scan(_chunks(file))

    def _scan(self, chunks: Iterator[bytes]) -> None:
        text, done, offset = b"", 0, 0
        for chunk in chunks:
            self.size += len(chunk)
            text = _clean(text + chunk)
            # The end of the text waits for the next chunk, which may hold the rest of a message.
            limit = max(done, len(text) - _CONTEXT) if chunk else len(text)
            previous = [0] * len(SHAPES)
            for index, end in self._hits(text):
                if done < end <= limit:
                    self._read(SHAPES[index], text, max(previous[index], end - _CONTEXT), end, offset)
                previous[index] = end
            dropped = max(0, limit - _CONTEXT)
            text, done, offset = text[dropped:], limit - dropped, offset + dropped

    def _hits(self, text: bytes) -> list[tuple[int, int]]:
        hits: list[tuple[int, int]] = []
        self._markers.scan(text, lambda index, _start, end, _flags, _context: hits.append((index, end)))
        return hits

    def _read(self, shape: Shape, text: bytes, floor: int, at: int, offset: int) -> None:
        """Read the message whose marker ends at `at`. A long line counts only near the marker."""
        start = max(floor, text.rfind(b"\n", floor, at) + 1)
        end = -1 if shape is LOST_AT_LOAD else text.find(b"\n", at, at + _CONTEXT)
        line = text[start : end if end >= 0 else at + _CONTEXT].decode(errors="replace")
        found = shape.pattern.search(line)
        if not found or found.start() >= at - start:
            return
        tag = _SYSLOG_TAG.search(line, 0, found.start())
        if (tag and tag[1] not in _KERNEL_TAGS) or (line[0] == "{" and _OTHER_TRANSPORT.search(line.split("\n")[0])):
            self.from_programs += 1
            return
        repeated = _REPEATED.search(line, 0, found.start())
        sample = " ".join((found[0] + line[found.end() :].partition("\n")[0]).split())
        self.events.add(shape.read(found), sample, 0, offset + at, int(repeated[1]) if repeated else 1)


def _chunks(file: BufferedReader) -> Iterator[bytes]:
    """The log's bytes, and then an empty chunk."""
    head = file.peek(8)
    for magic, reader in _PACKED.items():
        if head.startswith(magic):
            raise InputError(f"The log is not text or gzip. Pipe it in: {reader} LOG | gpufleet triage -")
    source = gzip.GzipFile(fileobj=file) if head.startswith(b"\x1f\x8b") else file
    try:
        while chunk := source.read(CHUNK):
            yield chunk
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(
            f"The log's gzip is damaged ({error}). For what is left: zcat LOG | gpufleet triage -"
        ) from error
    yield b""


def _clean(text: bytes) -> bytes:
    # Kernel messages are ASCII, so without its NULs UTF-16 reads like any other log.
    text = text.replace(b"\0", b"").replace(b"\r", b"\n")
    if b"\xa0" in text:  # A log pasted from a web page has no-break spaces.
        text = text.replace(b"\xc2\xa0", b" ").replace(b"\xa0", b" ")
    return _COLOUR.sub(b"", text) if b"\x1b" in text else text
