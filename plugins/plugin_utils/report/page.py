"""The report as one HTML file that loads nothing and runs nothing."""

import shlex
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..core.stories import UNAVAILABLE
from ..core.values import DAY, HOUR, MINUTE, show_duration
from ..store.store import Store
from . import charts, tiles
from .digest import Digest
from .figures import LABELS, show_figure
from .files import save


def write_html(store: Store, path: str | Path, since: float | None = None) -> None:
    """`since` is in seconds since the epoch. Without it, the page covers all of history."""
    save(path, render_html(Digest(store, time.time(), since)))


def render_html(digest: Digest) -> bytes:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(amount=_amount, duration=_duration, moment=_moment, words=_words)
    environment.filters.update(quote=shlex.quote, shade=tiles.shade)
    environment.globals.update(charts=charts, labels=LABELS, show_figure=show_figure, unavailable=UNAVAILABLE)
    page = environment.get_template("page.html").render(
        digest=digest,
        card=digest.scorecard,
        maps=tiles.maps(digest.hosts),
        shades=Counter(map(tiles.shade, digest.hosts)),
        incidents=digest.costliest,
    )
    return page.encode()


def _amount(value: float) -> str:
    """Whole from 100 on, and with enough digits below that to tell it from nothing."""
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 1 if value >= 1 else 2):g}"


def _duration(seconds: float | None) -> str:
    """No finer than a reader needs."""
    if seconds is None:
        return "\N{EN DASH}"
    unit = HOUR if seconds >= DAY else MINUTE if seconds >= 10 * MINUTE else 1
    return show_duration(max(0, round(seconds / unit) * unit))


def _moment(at: float, style: str = "%-d %b %H:%M") -> str:
    return f"{datetime.fromtimestamp(at).astimezone():{style}}"


def _words(name: str) -> str:
    return name.replace("_", " ")
