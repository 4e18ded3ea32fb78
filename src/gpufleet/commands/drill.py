"""`gpufleet drill`."""

import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError, RepairError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.page import write_html
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store
from gpufleet.drills import DRILLS, run_drills, shut_in
from gpufleet.terminal import console, print_json, text

from .options import AsJson


def drill(
    names: Annotated[list[str] | None, typer.Argument(metavar="[gpu|rdma]", help="Both by default.")] = None,
    folder: Annotated[Path | None, typer.Option(help="An empty folder to work in. A temporary one by default.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run a degraded-GPU incident and an RDMA-path incident on a small stand-in fleet.

    The playbooks, modules and store are the real ones. It needs no root, GPU or network, and stays in its own folder.
    """
    chosen = list(dict.fromkeys(name.lower() for name in names or DRILLS))
    if unknown := [name for name in chosen if name not in DRILLS]:
        raise InputError(f"There is no drill named {unknown[0]}. Choose from {' and '.join(DRILLS)}.")
    out, started, home = console(stderr=as_json), time.monotonic(), _empty_folder(folder)
    shut_in(home)
    results = run_drills(home, chosen, out)
    write_html(Store(str(home / "store.db")), report := home / "report.html")
    if as_json:
        print_json({"drills": results, "folder": str(home), "report": str(report)})
    if failed := [result["name"] for result in results if not result["passed"]]:
        raise RepairError(f"The {' and '.join(failed)} drill failed. Its files are in {home}.")
    out.print(text(f"\nPassed in {time.monotonic() - started:.0f} s. To look closer:", "bold green"))
    out.print(text(f"  gpufleet explain {chosen[0]}-1 --store {home / 'store.db'}"), soft_wrap=True)
    out.print(text(f"  {report.as_uri()}"), soft_wrap=True)


def _empty_folder(folder: Path | None) -> Path:
    if folder is None:
        return Path(tempfile.mkdtemp(prefix="gpufleet-drill-"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot use {folder}: {error.strerror}.") from None
    if any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. The drill writes only to a folder of its own.")
    return folder.absolute()
