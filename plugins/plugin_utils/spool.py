"""Evidence on its way from the forks that collect it to the one that decides.

It goes through files, because passing it through host variables is more than ten times slower.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import orjson

from .core.evidence import Collection


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(mode=0o700, exist_ok=True)

    def put_arguments(self, by_host: Mapping[str, Any]) -> None:
        """Those of the probe's that come from the store."""
        for host, arguments in by_host.items():
            self.file(host, "arguments").write_bytes(orjson.dumps(arguments))

    def arguments(self, host: str) -> Any:
        file = self.file(host, "arguments")
        return orjson.loads(file.read_bytes()) if file.exists() else {}

    def put(self, host: str, collection: Collection) -> None:
        self.file(host, "evidence").write_bytes(orjson.dumps(collection))

    def take(self, hosts: Iterable[str]) -> dict[str, Collection]:
        files = {host: self.file(host, "evidence") for host in hosts}
        return {host: Collection(**orjson.loads(file.read_bytes())) for host, file in files.items() if file.exists()}

    def file(self, host: str, kind: str) -> Path:
        return self._folder / f"{quote(host, safe='')}.{kind}"


def plain(value: Any) -> Any:
    """Plain JSON data, without Ansible's lazy containers and without bytes that are not text."""
    return json.loads(json.dumps(value, ensure_ascii=False, default=str).encode(errors="replace"))
