"""Where a store is."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from ..core.errors import InputError

# A mistyped URL must not become the name of a new, empty store, with the password in it.
_MEANT_AS_URL = re.compile(r"://|^postgres(ql)?[:/]/|\b(host|dbname|password)=|:.*@", re.IGNORECASE)


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "gpufleet"


@dataclass(frozen=True)
class Location:
    url: URL

    @classmethod
    def parse(cls, setting: str) -> "Location":
        text = setting.strip() or os.environ.get("GPUFLEET_STORE") or str(state_folder() / "store.db")
        try:
            url = make_url(text) if _MEANT_AS_URL.search(text) else URL.create("sqlite", database=text)
        except (ArgumentError, ValueError):
            raise InputError("gpufleet_store is not a file name or a URL such as postgresql://user@host/db.") from None
        if url.password and text.partition("?")[0].count("@") > 1:
            raise InputError("gpufleet_store has more than one @. In a name or a password, write it as %40.")
        backend = url.get_backend_name().lower()
        if backend in ("postgresql", "postgres"):
            return cls(url.set(drivername="postgresql+psycopg"))
        if backend != "sqlite" or url.database in (None, "", ":memory:"):
            raise InputError("gpufleet_store must be an SQLite file or a postgresql:// URL.")
        return cls(URL.create("sqlite", database=str(Path(str(url.database)).expanduser().absolute())))

    @property
    def file(self) -> Path | None:
        return Path(str(self.url.database)) if self.url.drivername == "sqlite" else None

    def __str__(self) -> str:
        """Without credentials."""
        url = self.url
        return str(self.file or URL.create("postgresql", host=url.host, port=url.port, database=url.database))


def log_folder(setting: str, store: Location) -> Path:
    beside = store.file.parent if store.file else state_folder()
    return Path(setting).expanduser().absolute() if setting else beside / "logs"
