import time
from typing import Any, ClassVar

from ..plugin_utils.report.digest import Digest
from ..plugin_utils.report.figures import figures
from ..plugin_utils.report.formats import FORMATS, write
from ..plugin_utils.report.period import A_WEEK, parse_since
from ..plugin_utils.spool import plain
from ..plugin_utils.stages.base import FleetStage, Result


class ActionModule(FleetStage):
    ACTS = False
    OPTIONS: ClassVar[dict[str, Any]] = {
        "since": {"type": "str", "default": A_WEEK},
        **{kind: {"type": "str", "default": ""} for kind in FORMATS},
    }

    def perform(self) -> Result:
        now = time.time()
        digest = Digest(self.store, now, parse_since(str(self.options["since"]), now))
        files = {kind: str(self.options[kind]) for kind in FORMATS if self.options[kind]}
        if not self.check_mode:
            for kind, path in files.items():
                write(digest, kind, path)
        lines = [*digest.notices, *(f"{label}: {value}" for label, value in figures(digest.scorecard))]
        return {"changed": bool(files), "figures": plain(digest.headline()), "lines": lines}
