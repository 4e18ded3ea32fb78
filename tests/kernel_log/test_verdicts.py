"""From a kernel message on a host to a signal."""

import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from ansible_collections.gpufleet.repair.plugins.module_utils.probes.kernel_lines import SHAPES, parse
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults import kernel_verdicts, sxids, xids
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.catalogue import CATALOGUE
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.kernel import Override
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.settings import DetectionPolicy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.xids import UNKNOWN_XID, XIDS
from tests.kernel_log.logs import GPU, HERE, OTHER_GPU, recovery, sxid, xid

NIC, PORT = "mlx5_core 0000:5e:00.0", "pcieport 0000:30:03.0:"
AER = "nvidia 0000:2e:00.0: PCIe Bus Error: severity={}, type=Transaction Layer, (Receiver ID)"
LOST = "NVRM: The NVIDIA GPU 0000:3a:00.0\nNVRM: (PCI ID: 10de:2330) installed in this system "

# The class, a message that fires it, and a near miss.
CASES = [
    ("gpu_off_bus", xid(79), xid(179)),
    ("gpu_off_bus", "NVRM: GPU 0000:18:00.0: GPU has fallen off the bus.", "NVRM: GPU 0000:18:00.0: GPU serial is 0."),
    ("gpu_off_bus", "NVRM: GPU at 0000:01:00.0 has fallen off the bus.", "NVRM: GPU at PCI:0000:01:00: GPU-17362f25"),
    ("gpu_off_bus", LOST + "has\nNVRM: fallen off the bus and is not responding", LOST + "is not supported"),
    ("gpu_memory_error", xid(48), xid(63)),
    ("gpu_firmware_error", xid(119), "NVRM: GPU5 GSP RPC buffer contains function 119"),
    ("gpu_firmware_error", "NVRM: GPU 0000:0a:00.0: RmInitAdapter failed! (0x24:0x72:1568)", "NVRM: RmInitAdapter ok"),
    ("gpu_timeout", xid(109), xid(8)),
    ("gpu_recovery_needed", recovery(1), recovery(0)),
    ("gpu_power", xid(54), xid(53)),
    ("gpu_contained_error", xid(94), xid(95)),
    ("gpu_application_error", xid(31), "r8169 0000:07:00.0 eth0: RTL8168h/8111h, XID 31, IRQ 94"),
    ("gpu_notice", xid(121), xid(120)),
    ("xid_unknown", xid(250), xid(13)),
    ("xid_unknown", sxid(28006), sxid(20034)),
    ("nvlink_error", xid(74), xid(145, "RLW_RXPIPE Nonfatal XC0 i0 Link 06 (0x0408c0c2 0x00000008 0x0)")),
    ("nvlink_error", xid(149, "NETIR Fatal XC0 i0 Link -1 (0x000fe406 0x00000000 0x0)"), xid(149, "garbled")),
    ("nvswitch_fatal", sxid(20034), sxid(12028, "Non-fatal, Link 19 egress non-posted PRIV error")),
    ("nvswitch_notice", sxid(20002, "Non-fatal, Link 1"), sxid(20002)),
    ("driver_mismatch", "NVRM: API mismatch: the client has the version 550.127.05, but", "NVRM: loading NVIDIA UNIX"),
    ("nic_fatal", f"{NIC}: poll_health:819:(pid 0): device's health compromised", f"{NIC}: health recovery succeeded"),
    ("nic_fatal", f"{NIC}: print_health_info:4:(pid 0): synd 0x8: unrecoverable hardware error", f"{NIC}: synd 0x0"),
    ("nic_fatal", f"{NIC}: ACCESS_REG(0x805) timeout. Will cause a leak of a command resource", f"{NIC}: ACCESS_REG"),
    ("nic_warning", f"{NIC}: Port module event: module 0, Cable unplugged", f"{NIC}: Port module event: Cable plugged"),
    ("nic_warning", f"{NIC}: Port module event[error]: module 0, Cable error, High Temperature", f"{NIC}: Link up"),
    ("nic_warning", f"{NIC}: Detected insufficient power on the PCIe slot (27W).", f"{NIC}: sufficient power (75W)."),
    ("nic_warning", f"{NIC} ens1np0: TX timeout detected", "e1000e 0000:00:19.0 eth0: TX timeout detected"),
    ("nic_warning", f"{NIC}: mlx5_cmd_out_err:8:(pid 9): ACCESS_REG(0x805) op_mod(0x1) failed", f"{NIC}: ACCESS_REG"),
    ("nvme_failed", "nvme nvme0: Disabling device after reset failure: -19", "nvme nvme0: 64/0/0 default queues"),
    ("nvme_failed", "nvme nvme1: Removing after probe failure status: -19", "nvme nvme1: Removing ctrl: NQN x"),
    ("nvme_timeout", "nvme nvme0: controller is down; will reset: CSTS=0x3", "nvme nvme0: resetting controller"),
    ("nvme_timeout", "nvme nvme0: I/O 12 QID 3 timeout, aborting", "nvme nvme0: Shutdown timeout set to 8 seconds"),
    ("nvme_timeout", "nvme nvme0: I/O tag 1 (1001) QID 3 timeout, reset controller", "nvme nvme0: Abort status: 0x0"),
    ("machine_check", "mce: Uncorrected hardware memory error in user-access at 3c2", "mce: CPU supports 32 MCE banks"),
    ("machine_check", "mce: [Hardware Error]: CPU 3: Machine Check Exception: 5 Bank 1", "mce: [Hardware Error]: TSC"),
    ("machine_check", "[Hardware Error]: Uncorrected, software restartable error.", "[Hardware Error]: Corrected"),
    ("machine_check", "[Hardware Error]: System Fatal error.", "[Hardware Error]: Deferred error, no action"),
    ("machine_check", "{1}[Hardware Error]: event severity: fatal", "{1}[Hardware Error]: event severity: corrected"),
    ("machine_check", "EDAC MC0: 1 UE memory read error on DIMM#0", "EDAC MC0: 1 CE memory read error on DIMM#0"),
    ("machine_check", "Memory failure: 0x1d6: recovery action for dirty LRU page", "Memory failure: 0x1d: invalidated"),
    ("corrected_hardware_error", "mce: [Hardware Error]: Machine check events logged", "MCE: decoding enabled."),
    ("corrected_hardware_error", "{2}[Hardware Error]: event severity: corrected", "GHES: APEI firmware first mode"),
    ("corrected_hardware_error", "EDAC MC1: 3 CE on mc#1csrow#0channel#1 (csrow:0)", "EDAC MC1: Giving out device"),
    ("corrected_hardware_error", AER.format("Corrected"), AER.format("Uncorrected (Non-Fatal)")),
    ("corrected_hardware_error", AER.format("Correctable"), AER.format("Uncorrectable (Fatal)")),
    ("pcie_fatal", AER.format("Uncorrected (Fatal)"), AER.format("Uncorrected (Non-Fatal)")),
    ("pcie_fatal", f"{PORT} AER: PCIe Bus Error: severity=Uncorrectable (Fatal)", f"{PORT} AER: enabled with IRQ 26"),
    ("pcie_fatal", f"{PORT} DPC: containment event, status:0x0005", f"{PORT} DPC: error containment capabilities"),
    ("pcie_error", AER.format("Uncorrectable (Non-Fatal)"), AER.format("Correctable")),
    ("hard_lockup", "watchdog: CPU28: Watchdog detected hard LOCKUP on cpu 28", "NMI watchdog: Enabled."),
    ("hard_lockup", "NMI watchdog: Watchdog detected hard LOCKUP on cpu 0", "watchdog: BUG: soft lockup - CPU#2"),
    ("kernel_stall", "watchdog: BUG: soft lockup - CPU#2 stuck for 22s! [python:12]", "watchdog: Hard watchdog off"),
    ("kernel_stall", "rcu: INFO: rcu_sched self-detected stall on CPU", "rcu: Hierarchical RCU implementation."),
    ("kernel_stall", "INFO: task kworker/u8:2:41 blocked for more than 120 seconds.", "INFO: NMI handler took long"),
]


def table(name):
    with (HERE / "nvidia" / f"{name}.tsv").open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def verdicts(signals):
    return [(signal.xid, signal.severity, signal.action) for signal in signals]


@pytest.mark.parametrize(("fault", "message", "near_miss"), CASES)
def test_each_class_fires_and_its_near_miss_does_not(host, fault, message, near_miss):
    assert fault not in [signal.fault for signal in host.sweep(near_miss)]
    assert [signal.fault for signal in host.sweep(message)] == [fault]


def test_every_kind_of_message_has_a_class_and_a_case():
    readings = [*xids.XIDS.values(), *xids.RECOVERY.values(), *kernel_verdicts.KINDS.values()]
    assert {reading.fault for reading in readings} <= {case[0] for case in CASES} <= set(CATALOGUE)
    assert {shape.kind for shape in SHAPES} == {parse(case[1]).kind for case in CASES}


def test_every_xid_follows_nvidias_recommended_action(host):
    repairs = dict.fromkeys(["RESET_GPU", "WORKFLOW_XID_48", "WORKFLOW_NVLINK_ERR"], "reset_gpu")
    repairs |= {"RESTART_BM": "reboot", "RESTART_VM": "reboot", "CHECK_MECHANICALS": "service"}
    assert set(xids.XIDS) == {int(row["code"]) for row in table("xid")}
    for row in table("xid"):
        (signal,) = host.sweep(xid(row["code"]))
        action = repairs.get(row["immediate_action"])
        assert (signal.xid, signal.action, signal.severity.quarantines) == (int(row["code"]), action, bool(action))
        assert (row["immediate_action"] == "RESTART_APP") == (signal.details["nvidia_action"] == xids.RESTART_APP)
        assert (row["immediate_action"] == "IGNORE") == (signal.details["nvidia_action"] == xids.IGNORE)


def test_every_sxid_follows_the_guide_or_else_the_lines_own_word(host):
    assert set(sxids.PART) == {int(row["code"]) for row in table("sxid")}
    fatal_when = {"always_fatal": {"Fatal", "Non-fatal", "Data"}, "potentially_fatal": {"Fatal", "Data"}}
    fatal_when |= {"unclassified": {"Fatal"}, "non_fatal": set()}
    for row in table("sxid"):
        for word in ("Fatal", "Non-fatal", "Data"):
            message = parse(sxid(row["code"], f"{word}, Link 1"))
            fault = sxids.read_sxid(message.code, message.level).fault
            assert (fault == "nvswitch_fatal") == (word in fatal_when[row["class"]]), (row, word)


@pytest.mark.parametrize("layout", ["before_r575", "from_r575"])
def test_every_nvlink5_error_follows_the_catalog(host, layout):
    for row in table("nvlink5"):
        patterns = {
            row[f"intrinfo_{layout}"]: row["immediate_action"],
            row[f"action2_intrinfo_{layout}"]: row["action2"],
        }
        patterns.pop("-", None)
        for pattern, action in patterns.items():
            # Bits outside the pattern say which link, so both values must read the same.
            for filler in "01":
                interrupt = int(pattern.replace("-", filler), 2)
                status = row["error_status"].replace("-", "0x0").split(",")[-1]
                (signal,) = host.sweep(
                    xid(row["xid"], f"UNIT Nonfatal XC0 i0 Link 03 ({interrupt:#010x} {status} 0x0)")
                )
                assert (signal.action == "reset_gpu") == (action == "RESET_GPU"), row
                assert signal.fault != "xid_unknown", row


def test_a_gpu_drop_and_all_that_it_brings_are_one_signal(host):
    (signal,) = host.sweep(
        sxid(20034),
        sxid(20034, "Severity 1 Engine instance 22"),
        xid(79),
        f"NVRM: GPU {GPU}.0: GPU has fallen off the bus.",
        xid(45),
        xid(119),
        recovery(1),
        recovery(2, OTHER_GPU),
        xid(74, pci=OTHER_GPU),
    )
    assert verdicts([signal]) == [(79, "critical", "reboot")]
    followers = sorted((each["name"], each["count"]) for each in signal.details["follow_on"])
    assert followers == [(name, 1) for name in ("SXid 20034", "Xid 119", "Xid 154", "Xid 154", "Xid 45", "Xid 74")]


SEQUENCES = {
    "one memory fault": ([xid(94), xid(48), xid(63), xid(171), xid(45)], [(48, "critical", "reset_gpu")]),
    "a contained error keeps the host in service": ([xid(94), xid(45)], [(94, "warning", None)]),
    "an application fault": ([xid(13), xid(43)], [(13, "info", None)]),
    "the driver raises the action": ([xid(48), recovery(2)], [(48, "critical", "reboot")]),
    "the driver does not lower it": ([xid(79), recovery(1)], [(79, "critical", "reboot")]),
    "a harmless cause hides nothing": ([xid(31), recovery(2)], [(154, "critical", "reboot"), (31, "info", None)]),
    "the request was withdrawn": ([recovery(1), recovery(0)], [(154, "info", None)]),
    "the request came back": ([recovery(1), recovery(0), recovery(1)], [(154, "critical", "reset_gpu")]),
    "the line names its cause": ([xid(120), xid(109, "caused by previous Xid 120")], [(120, "critical", "reset_gpu")]),
    "another GPU's fault": ([xid(48), xid(45, pci=OTHER_GPU)], [(48, "critical", "reset_gpu"), (45, "info", None)]),
    "two GPUs drop": ([xid(79), xid(79, pci=OTHER_GPU)], [(79, "critical", "reboot")] * 2),
    "an SXid is no Xid": ([sxid(20034)], [(None, "critical", "reboot")]),
    "an old library in a container": (["NVRM: API mismatch: the client has"], [(None, "warning", None)]),
}


@pytest.mark.parametrize(("messages", "expected"), SEQUENCES.values(), ids=list(SEQUENCES))
def test_sequences(host, messages, expected):
    assert verdicts(host.sweep(*messages)) == expected


def test_an_old_cause_does_not_swallow_a_new_event(host):
    host.log(xid(48))
    host.wait(7200)
    assert {(signal.xid, signal.age) for signal in host.sweep(recovery(1))} == {(48, 7201), (154, 0)}


OVERRIDES = {
    "a repair implies quarantine": (94, {"action": "Reset_GPU"}, ("degraded", "reset_gpu")),
    "none alerts": (109, {"action": "none"}, ("warning", None)),
    "quarantine without a repair": (109, {"action": "none", "severity": "critical"}, ("critical", None)),
    "in service means no repair": (79, {"severity": "info"}, ("info", None)),
    "an unlisted code": (250, {"severity": "degraded", "action": "reboot"}, ("degraded", "reboot")),
}


@pytest.mark.parametrize(("code", "fields", "expected"), OVERRIDES.values(), ids=list(OVERRIDES))
def test_a_site_overrides_any_xid(host, code, fields, expected):
    assert verdicts(host.sweep(xid(code), overrides={code: Override(**fields)})) == [(code, *expected)]


@pytest.mark.parametrize(("code", "fields", "expected"), OVERRIDES.values(), ids=list(OVERRIDES))
def test_an_override_means_the_same_for_a_class(code, fields, expected):
    name = XIDS.get(code, UNKNOWN_XID).fault
    changed = DetectionPolicy(faults={name: fields}).fault_class(name)
    assert (changed.severity, changed.action) == expected


@pytest.mark.parametrize("fields", [{"action": "rma"}, {"severity": "bad"}, {"severity": "info", "action": "reboot"}])
def test_an_override_that_makes_no_sense_is_refused(fields):
    with pytest.raises(ValidationError):
        Override(**fields)


@settings(max_examples=200, derandomize=True)
@given(st.text(max_size=15) | st.sampled_from([shape.marker[:15] for shape in SHAPES]), st.integers(0, 999))
def test_a_process_name_changes_nothing(name, code):
    assert parse(xid(code, f"pid=7, name={name}, Ch 1")) == parse(xid(code))
    assert parse(f"{name}[71]: segfault at 0 ip 0 sp 0 error 4 in libc.so.6") is None
