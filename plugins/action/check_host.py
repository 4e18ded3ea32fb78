from ansible import constants

from ..plugin_utils.core.errors import InputError
from ..plugin_utils.doctor.findings import Tray, bad_policy
from ..plugin_utils.doctor.host import check_host
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import HostStage


class ActionModule(HostStage):
    ACTS = False

    def perform(self) -> Result:
        self._task.check_mode = True  # So that the probe writes no test file.
        try:
            findings = list(check_host(self))
        except InputError as error:
            findings = [bad_policy(error)]
        address = str(self._templar.template(self.variables.get("ansible_host", "")))
        Tray(constants.DEFAULT_LOCAL_TMP).put(self.host, [finding.on(self.host, address) for finding in findings])
        return {}
