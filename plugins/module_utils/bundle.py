"""Packs this package into one Python program, for code that must outlive the module that brought it."""

from __future__ import annotations

import importlib.util
import io
import marshal
import pkgutil
import sys
import zipfile
from collections.abc import Iterator
from typing import Any

PACKAGE = "gpufleet_host"
_HERE = __name__.rpartition(".")[0]
_UNCHECKED = (1).to_bytes(4, "little")  # PEP 552: run the compiled code without reading its source.


def program(entry: str, *arguments: object) -> bytes:
    """A zip application that exits with what `main(*arguments)` of the module `entry` returns.

    The code is compiled for this Python, and any other falls back on the source. Equal inputs give equal bytes,
    as long as the package has no literal set of strings: Python 3.9 compiles those in a random order.
    """
    start = f"from {entry.replace(_HERE, PACKAGE, 1)} import main\nraise SystemExit(main(*{arguments!r}))\n"
    files = {"__main__": start, f"{PACKAGE}/__init__": "", **dict(_sources(_HERE))}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, source in sorted(files.items()):
            code = compile(source, f"{name}.py", "exec", dont_inherit=True)
            header = importlib.util.MAGIC_NUMBER + _UNCHECKED + importlib.util.source_hash(source.encode())
            archive.writestr(zipfile.ZipInfo(f"{name}.py"), source)
            # Later versions of the format depend on reference counts.
            archive.writestr(zipfile.ZipInfo(f"{name}.pyc"), header + marshal.dumps(code, 2))
    return packed.getvalue()


def _sources(package: str) -> Iterator[tuple[str, str]]:
    for found in pkgutil.walk_packages(sys.modules[package].__path__, f"{package}."):
        # Ansible sends a zip file, whose own finder has no `find_spec` before Python 3.10.
        spec: Any = importlib.util.find_spec(found.name)
        name = found.name.replace(package, PACKAGE, 1).replace(".", "/")
        yield f"{name}/__init__" if found.ispkg else name, spec.loader.get_source(found.name) or ""
