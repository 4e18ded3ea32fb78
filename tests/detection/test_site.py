"""A site's detectors, rules and settings."""

import pytest
from pydantic import ValidationError

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.examine import label_signals
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.settings import DetectionPolicy

HOT = "probes.gpu.gpus[?temperature > `85`].pci"


def described(signals):
    return [(signal.fault, signal.severity, signal.action, signal.summary) for signal in signals]


def test_an_undeclared_fault_alerts_and_a_declared_one_repairs(rig, host):
    host.report("PSU-Failed.txt", "\ufeffPSU 2\r\nhas no input\r\n")
    host.report(".psu.swp", "x")
    assert described(rig.sweep().signals) == [("psu_failed", "warning", None, "PSU 2 has no input")]
    rig.settings = {"faults": {"psu_failed": {"action": "service"}}}
    assert described(rig.sweep().signals) == [("psu_failed", "degraded", "service", "PSU 2 has no input")]
    host.report("PSU-Failed.txt", None)
    examination = rig.sweep()
    assert (examination.signals, "site" in rig.answered(examination)) == ([], True)


def test_a_file_can_name_a_built_in_class_and_a_device(rig, host):
    host.report("mine.json", '\ufeff{"fault": "gpu_thermal", "device": "0000:18:00"}')
    (signal,) = rig.sweep().signals
    assert (signal.fault, signal.action, signal.details["uuid"]) == ("gpu_thermal", "service", host.gpu(0)["uuid"])


def test_a_broken_file_is_unknown_and_hides_no_other(rig, host):
    host.report("broken.json", "{")
    host.report("leak")
    examination = rig.sweep()
    assert [signal.fault for signal in examination.signals] == ["leak"]
    assert "/run/gpufleet/faults/broken.json" in examination.unknown["site"]


@pytest.mark.parametrize(
    ("labels", "faults"),
    [
        ({"gpufleet.io/fault": "Coolant-Leak"}, ["coolant_leak"]),
        ({"gpufleet.io/fault.leak": "true", "gpufleet.io/fault.psu": ""}, ["leak", "psu"]),
        ({"gpufleet.io/fault.leak": "False", "gpufleet.io/fault": "", "gpufleet.io/faulty": "x"}, []),
    ],
)
def test_labels(labels, faults):
    assert [signal.fault for signal in label_signals(labels, DetectionPolicy())] == faults


def test_a_rule_fires_on_what_it_finds(rig, host):
    rig.settings = {"rules": {"too_hot": HOT}, "faults": {"too_hot": {"severity": "Critical"}}}
    host.set_gpu(1, temperature=85)
    assert rig.faults() == []
    host.set_gpu(1, temperature=86)
    summary = 'The site rule too_hot matches: ["0000:2a:00"].'
    assert described(rig.sweep().signals) == [("too_hot", "critical", None, summary)]


def test_a_rule_without_its_evidence_neither_fires_nor_clears(rig, host):
    rules = {"old": "probes.gpu.driver != '570.148.08'", "bad": "abs(hostname)", "fine": "probes.host.bios == '1'"}
    rig.settings = {"rules": rules}
    host.set_nvml(crash="InitWithFlags")
    examination = rig.sweep()
    assert (examination.signals, set(examination.unknown)) == ([], {"gpu", "rule:old", "rule:bad"})
    assert "rule:fine" not in examination.unknown


@pytest.mark.parametrize(
    ("given_settings", "complaint"),
    [
        ({"rules": {"x": "probes.[["}}, "not JMESPath"),
        ({"rules": {"x": ""}}, "not JMESPath"),
        ({"probe_deadline": "0"}, "from 1s to 10m"),
        ({"checkpoint_dirs": "mnt"}, "absolute path"),
        ({"peers": ["http://a/b"]}, "not an address"),
        ({"peers": ["a:99999"]}, "out of range"),
        ({"expected_rdma_ports": -1}, "must be a count"),
        ({"expected_rdma_ports": ["mlx5_0, mlx5_1"]}, "not an RDMA port"),
        ({"counter_limits": {"link_down": 1}}, "Did you mean link_downed"),
        ({"faults": {"x": {"shared": "swich"}}}, "Did you mean switch"),
        ({"faults": {"x": {"severity": "warning", "action": "reboot"}}}, "would never run"),
        ({"faults": {"gpu_of_bus": {"action": "none"}}}, "Did you mean gpu_off_bus"),
        ({"xids": {79: {"action": "rma"}}}, "reset_gpu"),
    ],
)
def test_a_bad_setting_names_its_cause(given_settings, complaint):
    with pytest.raises(ValidationError, match=complaint):
        DetectionPolicy(**given_settings)


def test_a_fault_lowered_to_a_warning_loses_its_repair():
    lowered = DetectionPolicy(faults={"gpu_thermal": {"severity": "warning"}}).fault_class("gpu_thermal")
    assert (lowered.severity, lowered.action, lowered.physical) == ("warning", None, True)
