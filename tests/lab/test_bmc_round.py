"""A sweep's round of BMCs, against the Redfish emulator."""

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils import bmc_round
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.records import Memory

pytestmark = pytest.mark.lab


def test_each_host_gets_its_own_bmcs_word_or_the_reason_for_none(bmc, monkeypatch):
    lab = bmc()
    lab.edit = lambda system: system.update(Status={"Health": "OK", "HealthRollup": "Critical"})
    policies = dict.fromkeys(("sick", "miswired", "never seen"), read_policy(lab.variables))
    memories = {"sick": Memory(identity={"serial": lab.serial}), "miswired": Memory(identity={"serial": "OTHER01"})}
    sick, miswired, never_seen = bmc_round.read_bmcs(policies, memories).values()
    assert (sick.power, sick.health, sick.error, lab.resets) == ("On", "Critical", "", [])
    assert (miswired.health, "but it manages" in miswired.error, "no serial" in never_seen.error) == ("", True, True)

    monkeypatch.setattr(bmc_round, "LAST_START", 0)
    assert bmc_round.read_bmcs(policies, memories) == {}
