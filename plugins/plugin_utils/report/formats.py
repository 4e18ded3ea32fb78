"""The kinds of file that a report can be."""

from collections.abc import Callable

from .digest import Digest
from .metrics import render
from .page import render_html
from .sheet import render_csv

FORMATS: dict[str, Callable[[Digest], bytes]] = {
    "csv": render_csv,
    "html": render_html,
    "metrics": lambda digest: render(digest.store),
}
