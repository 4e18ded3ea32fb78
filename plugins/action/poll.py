from typing import Any, ClassVar

from ..plugin_utils.core.incident import Attempt
from ..plugin_utils.core.records import HostRecord
from ..plugin_utils.core.steps import Report, Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, GatedStage
from ..plugin_utils.stages.host_keys import accept_new_key, key_has_changed
from ..plugin_utils.stages.providers import site_call, site_folder


class ActionModule(GatedStage):
    TASK = Task.POLL
    OPTIONS: ClassVar[dict[str, Any]] = {
        "action": {"type": "str", "choices": ["reprovision", "migrate"], "required": True}
    }

    def is_due(self, record: HostRecord) -> bool:
        return super().is_due(record) and record.attempts[-1].action == self.options["action"]

    def act(self, claim: Claim) -> Result:
        attempt = claim.record.attempts[-1]
        folder = site_folder(self, attempt.action)
        if folder and attempt.done_at is None:
            return site_call(self, folder / "poll.yml", claim)
        self._connection.reset()
        collection = self.look_again()
        if key_has_changed(collection.error):
            accept_new_key(self._connection)
            self.tell(Report(self.TASK, claim.at, finished=False, note="Accepted its new SSH host key."))
            collection = self.look_again()
        if folder is None and collection.facts and collection.facts["boot_id"] != attempt.boot_id:
            self.tell(Report(self.TASK, claim.at, _not_reinstalled(attempt, collection.facts)), collection=collection)
            collection = self.look_again()
        return {"state": str(self.tell(collection=collection).state)}


def _not_reinstalled(attempt: Attempt, facts: dict[str, Any]) -> str:
    """A BMC cannot say whether an installer ran, so the host must."""
    same = attempt.installation and facts["probes"]["host"].get("machine_id") == attempt.installation
    return "it came back with its old machine id, so no installer ran" if same else ""
