"""Reading a file that a user names. It may be gzipped, and `-` is standard input."""

import gzip
import zlib
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError

CHUNK = 1 << 18
# A log of one line repeated shrinks about 300 times.
_MOST_GROWTH, _ANY_GROWTH_UP_TO = 500, 64 << 20
_PACKED = {
    b"\xfd7zXZ": "xzcat",
    b"BZh": "bzcat",
    b"\x28\xb5\x2f\xfd": "zstdcat",
    b"\x04\x22\x4d\x18": "lz4cat",
    b"7z\xbc\xaf": "7z e -so",
    b"PK\x03\x04": "unzip -p",
    b"LPKSHHRH": "journalctl --file",
    b"%PDF": "pdftotext",
}
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8")


def read_whole(name: str | Path, limit: int) -> bytes:
    content = bytearray()
    for chunk in read_chunks(name):
        content += chunk
        if len(content) > limit:
            raise InputError(f"{name} is over {limit >> 20} MiB.")
    return bytes(content)


def read_chunks(name: str | Path) -> Iterator[bytes]:
    try:
        with open(0, "rb", closefd=False) if str(name) == "-" else Path(name).open("rb") as file:
            yield from _unpacked(file, name)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"The gzip of {name} is damaged ({error}). For what is left, pipe in zcat {name}.") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error


def _unpacked(file: BufferedReader, name: str | Path) -> Iterator[bytes]:
    source, size = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file, 0
    head = source.peek(8)
    for magic, reader in {**_PACKED, b"\x1f\x8b": "zcat"}.items():
        if head.startswith(magic):
            raise InputError(f"{name} is not text or gzip. Turn it into text with {reader}, and pipe that in as -.")
    if head.startswith(_PICTURES):
        raise InputError(f"{name} is a picture. Give the text itself.")
    while chunk := source.read(CHUNK):
        size += len(chunk)
        if source is not file and size > _ANY_GROWTH_UP_TO and file.seekable() and size > _MOST_GROWTH * file.tell():
            raise InputError(f"{name} unpacks to over {_MOST_GROWTH} times its size. If it must, pipe in zcat {name}.")
        yield chunk
