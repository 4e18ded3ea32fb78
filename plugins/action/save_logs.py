import base64
import json
import os
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from ..plugin_utils.core.steps import Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, GatedStage, NoAnswerError
from ..plugin_utils.store.location import log_folder

_DEADLINE = 120


class ActionModule(GatedStage):
    TASK = Task.SAVE_LOGS

    def act(self, claim: Claim) -> Result:
        name = f"{datetime.fromtimestamp(claim.at, UTC):%Y%m%dT%H%M%S.%fZ}"
        folder = log_folder(self.policy.log_dir, self.store.location) / quote(self.host, safe="") / name
        collection = self.look_again()
        try:
            bundle = self.module("log_bundle", _DEADLINE, root=self.policy.host_root, deadline=_DEADLINE)
            if bundle.get("failed"):
                return self.done(claim, bundle["msg"], collection)
            files = {f"{quote(name, safe='')}.gz": base64.b64decode(text) for name, text in bundle["files"].items()}
            files["facts.json"] = json.dumps({"notes": bundle["notes"], "facts": collection.facts}, indent=1).encode()
            _save(folder, files)
        except (NoAnswerError, OSError) as error:
            return self.done(claim, str(error), collection)
        return self.done(claim, collection=collection, detail=str(folder))


def _save(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(mode=0o750, parents=True)
    for name, content in files.items():
        with (folder / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
