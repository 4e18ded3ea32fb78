"""`gpufleet prune`."""

import re
import shutil
import time
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError, RepairError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.text import printable
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import DAY, parse_duration, show_duration
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.retention import Retention
from gpufleet.stores import find_store
from gpufleet.terminal import print_json

from .options import AsJson, Inventories, StoreName

# It also stops a 6m that was meant as months.
YOUNGEST = 7 * DAY
_TIME_STAMP = re.compile(r"\d{8}T\d{6}\.\d{6}Z")


def prune(
    older_than: Annotated[str, typer.Option("--older-than", help="An age of at least 7d, such as 180d or 1y.")],
    check: Annotated[bool, typer.Option("--check", help="Delete nothing, and say what would go.")] = False,
    inventory: Inventories = None,
    store: StoreName = "",
    as_json: AsJson = False,
) -> None:
    """Delete old events, the logs saved with them, and hosts that no sweep has seen since.

    Open incidents, open reviews and undelivered messages stay, however old they are.
    """
    before = time.time() - _age(older_than)
    retention = Retention(find_store(store, inventory).location)
    old = retention.find(before)
    folders = sorted({folder for host, folder in old.logs if _holds_saved_logs(Path(folder), host)})
    left = sorted({folder for _, folder in old.logs}.difference(folders))
    if not check:
        # The folders go first: without its event, nothing would lead to one again.
        for folder in folders:
            try:
                shutil.rmtree(folder)
            except OSError as error:
                raise RepairError(f"Cannot delete {folder}, so the store is left as it was: {error}") from None
        old = retention.delete(before)
    if as_json:
        counts = {"events": len(old.events), "incidents": old.incidents}
        print_json({"deleted": not check, **counts, "hosts": old.hosts, "logs": folders, "logs_left": left})
        return
    print("Would delete:" if check else "Deleted:")
    print(f"  events       {len(old.events):,}\n  incidents    {old.incidents:,}\n  log folders  {len(folders):,}")
    print(printable(f"  hosts        {len(old.hosts):,}  {', '.join(old.hosts)}".rstrip()))
    for folder in left:
        print(printable(f"Left alone, since no saved logs are there on this machine: {folder}"))


def _age(given: str) -> float:
    try:
        if (seconds := parse_duration(given)) < YOUNGEST:
            raise ValueError(f"that is {show_duration(seconds)}, and the least is 7d; write an age such as 180d or 1y")
    except ValueError as error:
        raise InputError(f"--older-than cannot be {given!r}: {error}.") from None
    return seconds


def _holds_saved_logs(folder: Path, host: str) -> bool:
    """Others may write to the store, so its word alone does not get a folder deleted."""
    named = folder.is_absolute() and folder.parent.name == quote(host, safe="") and _TIME_STAMP.fullmatch(folder.name)
    return bool(named) and folder.is_dir() and not folder.is_symlink()
