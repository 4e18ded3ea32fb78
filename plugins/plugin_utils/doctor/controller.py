"""The checks of what the controller needs: the store, the log folder and the notification URLs."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ..core.errors import StoreError
from ..core.policy import Policy
from ..store.location import Location
from ..store.outbox import Outbox
from ..store.rights import Rights
from ..store.store import Store
from .findings import Finding, ok, problem, warning

_LEAST_FREE = 2**30


def check_store(store: Store) -> Iterator[Finding]:
    location = store.location
    try:
        hosts = len(store.records().hosts)
        waiting = len(Outbox(location).waiting())
        obstacle = _why_not_writable(location)
    except StoreError as error:
        yield problem("store", error, "Check gpufleet_store, and that its server runs and accepts this account.")
        return
    if obstacle:
        fix = "Give this account the right to write there, or change gpufleet_store."
        yield problem("store", f"The store at {location} cannot be written: {obstacle}.", fix)
    else:
        yield ok("store", f"The store at {location} " + (f"knows {hosts:,} hosts." if hosts else "awaits a sweep."))
    if waiting:
        yield warning(
            "notify", f"Messages that wait to be delivered: {waiting:,}.", "A sweep names the URL that fails."
        )


def check_log_folder(folder: Path) -> Finding:
    fix = "Put that right, or change gpufleet_log_dir. No host is repaired before its logs are saved."
    if obstacle := _why_no_files(folder):
        return problem("logs", f"Logs cannot be saved in {folder}: {obstacle}.", fix)
    if shutil.disk_usage(_nearest_existing(folder)).free < _LEAST_FREE:
        return warning("logs", f"Less than 1 GiB is free for logs in {folder}.", fix)
    return ok("logs", f"Logs can be saved in {folder}.")


def check_notifications(policy: Policy) -> Iterator[Finding]:
    if not (routes := policy.routes):
        yield warning("notify", "Nobody is told about requests and pages.", "Set gpufleet_notify to an Apprise URL.")
        return
    from ..notifications.services import describe, is_usable  # Slow to import.

    unusable = [url for urls in routes.values() for url in urls if not is_usable(url)]
    for url in unusable:
        yield problem("notify", f"Apprise cannot use {describe(url, routes)}.", "See why with: apprise -vv -d -b x URL")
    if not unusable:
        yield ok("notify", "Apprise accepts every URL. Nothing was sent.")


def _why_not_writable(location: Location) -> str:
    if location.file is None:
        return Rights(location).why_not_writable()
    if os.path.lexists(location.file) and not os.access(location.file, os.W_OK):
        return "this account may only read it"
    return _why_no_files(location.file.parent)


def _why_no_files(folder: Path) -> str:
    if not (existing := _nearest_existing(folder)).is_dir():
        return f"{existing} is not a folder"
    return "" if os.access(existing, os.W_OK | os.X_OK) else f"this account may not write in {existing}"


def _nearest_existing(folder: Path) -> Path:
    return next(filter(os.path.lexists, (folder, *folder.parents)))
