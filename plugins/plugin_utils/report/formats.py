"""The kinds of file that a report can be."""

from collections.abc import Callable
from pathlib import Path

from ..core.errors import InputError
from .digest import Digest
from .files import save
from .metrics import render
from .page import render_html
from .sheet import render_csv

FORMATS: dict[str, Callable[[Digest], bytes]] = {
    "csv": render_csv,
    "html": render_html,
    "metrics": lambda digest: render(digest.store),
}


def write(digest: Digest, kind: str, path: str) -> None:
    if (store := digest.store.location.file) and store.resolve() == Path(path).expanduser().resolve():
        raise InputError(f"{path} is the store. Give the report another name.")
    save(path, FORMATS[kind](digest))
