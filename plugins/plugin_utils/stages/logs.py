"""Saving a host's logs on the controller."""

import base64
import json
import os
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from ..core.errors import RepairError
from ..core.evidence import Collection
from ..store.location import log_folder
from .host import HostStage, NoAnswerError

_DEADLINE = 120


class LogsError(RepairError):
    """They could not be read, or not written."""


def logs_of(stage: HostStage) -> Path:
    """It has a folder for each time that the host's logs were saved."""
    return log_folder(stage.policy.log_dir, stage.store.location) / quote(stage.host, safe="")


def save_logs(stage: HostStage, collection: Collection) -> Path:
    folder = logs_of(stage) / f"{datetime.fromtimestamp(collection.at, UTC):%Y%m%dT%H%M%S.%fZ}"
    try:
        bundle = stage.module("log_bundle", _DEADLINE, root=stage.policy.host_root, deadline=_DEADLINE)
        if bundle.get("failed"):
            raise LogsError(bundle["msg"])
        files = {f"{quote(name, safe='')}.gz": base64.b64decode(text) for name, text in bundle["files"].items()}
        files["facts.json"] = json.dumps({"notes": bundle["notes"], "facts": collection.facts}, indent=1).encode()
        _write(folder, files)
    except (NoAnswerError, OSError) as error:
        raise LogsError(str(error)) from None
    return folder


def _write(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(mode=0o750, parents=True)
    for name, content in files.items():
        with (folder / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
