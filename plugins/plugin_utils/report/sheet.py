"""The scorecard as CSV: the fleet's row, and then the same figures for each incident."""

import csv
import io
from datetime import UTC, datetime
from typing import Any

from ..core.actions import REPAIRS
from ..core.scorecard import Scorecard
from ..core.text import printable
from .digest import Digest

_ABOUT = ("row", "host", "incident", "cause", "gpus", "start", "end")
_STARTS_A_FORMULA = ("=", "+", "-", "@")


def render_csv(digest: Digest) -> bytes:
    totals, text = _flat(digest.scorecard), io.StringIO()
    # Quoting all text keeps it in one cell, also where a spreadsheet splits on semicolons.
    writer = csv.DictWriter(text, [*_ABOUT, *totals], quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerow({"row": "fleet", "start": _time(digest.since), "end": _time(digest.now), **totals})
    for story in digest.stories:
        about = (_text(story.host), story.number, _text(story.cause), story.gpus)
        cells = ("incident", *about, _time(story.quarantined_at), _time(story.restored_at))
        writer.writerow({**dict(zip(_ABOUT, cells, strict=True)), **_flat(digest.incident(story)["scorecard"])})
    return text.getvalue().encode()


def _flat(card: Scorecard) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name, figure in card.items():
        if name == "repairs":
            cells |= {f"repairs_{repair}": figure.get(repair, 0) for repair in REPAIRS}
        elif isinstance(figure, dict):
            cells |= {f"{name}_{statistic}": figure[statistic] for statistic in ("median", "max")}
        else:
            cells[name] = figure
    return cells


def _text(value: str) -> str:
    """On one line, and never a formula."""
    line = " ".join(printable(value).split())
    return f"'{line}" if line.startswith(_STARTS_A_FORMULA) else line


def _time(at: float | None) -> str:
    return "" if at is None else datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
