"""Make report.png from a made-up history: python -m docs.images.make_report. It needs chromium on PATH."""

import os
import subprocess
import tempfile
from datetime import datetime
from pathlib import Path

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import DAY
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.digest import Digest
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.page import render_html
from benchmarks._history import build

MONDAY = datetime(2026, 10, 5, 9).timestamp()
OFFLINE = ("--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync")

with tempfile.TemporaryDirectory() as folder:
    store = build(Path(folder, "store.db"), hosts=256, days=117, days_between_faults=45, now=MONDAY)
    (page := Path(folder, "report.html")).write_bytes(render_html(Digest(store, MONDAY, MONDAY - 7 * DAY)))
    subprocess.run(
        [
            *("chromium", "--headless", "--disable-gpu", "--no-first-run", "--hide-scrollbars", *OFFLINE),
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            f"--user-data-dir={folder}/profile",
            "--window-size=1200,1480",
            f"--screenshot={Path(__file__).with_name('report.png')}",
            page.as_uri(),
        ],
        check=True,
    )
