"""Mistakes deep inside a policy value, which would leave it without effect."""

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from gpufleet.standin.host import StandinHost
from tests.detection.rig import probe

SOUND_RULES = [
    "probes.gpu.gpus[?temperature > `85`].pci",
    "!starts_with(probes.gpu.driver, '570.')",
    "probes.gpu.gpus[].processes[?sharing == 'mps'][].pid | [0]",
    "max_by(probes.gpu.gpus, &temperature).counters.retired_pages > `10` && uptime > `60`",
    "length(map(&rate, probes.rdma.ports[1:][?state != 'ACTIVE'])) > `1`",
    "probes.gpu.gpus[*].{at: pci, heat: temperature} | [?heat > `85`].at",
    "probes.nvme.drives[?critical_warning != null].name",
    "probes.* | [?status == 'hung']",
    "probes.\"checkpoint:/mnt/runs\".server == 'old' || probes.pci.gpus.\"0000:18:00\" == 'vfio-pci'",
    "probes.gpu.gpus[?contains(flags, 'remap_pending') || errors.Temperature]",
]


@pytest.mark.parametrize("rule", SOUND_RULES)
def test_a_rule_over_real_fields_is_taken(rule):
    assert read_policy({"gpufleet_rules": {"mine": rule}}).rules == {"mine": rule}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("probes.gpus.driver", "no field 'gpus' at that place. Did you mean gpu?"),
        ("probes.gpu.gpus[?temprature > `85`].pci", "Did you mean temperature?"),
        ("probes.gpu.gpus[?temperature > `85`].UUID", "Did you mean uuid?"),
        ("probes.gpu.temperature > `85`", "There it has status, detail, driver, error, gpus"),
        ("probes.gpu.gpus[].counters.ecc_corected | sum(@)", "Did you mean ecc_corrected?"),
        ("sort_by(probes.gpu.gpus, &temp)[0]", "'temp'"),
        ("max_by(probes.gpu.gpus, &temperature).modle", "Did you mean model?"),
        ("probes.gpu.gpus[*].{at: pcie}", "Did you mean pci?"),
        ("!starts_with(probes.gpu.driver.version, '570.')", "'version'"),
        ("probes.rdma.ports[?state != ACTIVE]", "Put text in single quotes"),
        ("probes.gpu.gpus[?mig == true]", "true in backticks"),
        ('probes."checkpoint:/mnt".sever', "Did you mean server?"),
    ],
)
def test_a_field_that_the_evidence_lacks_is_named(rule, message):
    with pytest.raises(InputError, match=r"gpufleet_rules\.mine") as refusal:
        read_policy({"gpufleet_rules": {"mine": rule}})
    assert message in str(refusal.value)


def paths(value, path=()):
    if isinstance(value, list):
        for item in value:
            yield from paths(item, (*path[:-1], f"{path[-1]}[]"))
    elif isinstance(value, dict):
        for name, part in value.items():
            yield from paths(part, (*path, f'"{name}"'))
    yield ".".join(path)


def test_a_rule_can_name_all_that_the_probes_report(tmp_path):
    host = StandinHost.create(tmp_path / "node-1", gpus=1, ports=1)
    host.xid(79)
    host.report("leak")
    host.set_nvme("live")
    host.mount("/mnt/runs")
    host.start_process("train")
    policy = read_policy({**host.variables, "gpufleet_checkpoint_dirs": "/mnt/runs"})
    try:
        facts = probe(host, policy, waivers={"released": None, "silenced": {}})
    finally:
        host.mend()

    rules = {f"rule_{number}": path for number, path in enumerate(set(paths(facts)) - {""})}
    assert '"probes"."gpu"."gpus"[]."processes"[]."pid"' in rules.values()
    assert read_policy({"gpufleet_rules": rules}).rules == rules


NEVER, HOT = {"action": "none"}, {"too_hot": SOUND_RULES[0]}


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"faults": {"gpu_thermal": {"acton": "none"}}}, "gpufleet_faults.gpu_thermal.acton is not a known key"),
        ({"faults": {"gpu_thermal": {"action": None}}}, "write action: none"),
        ({"validation_timeout": "8h"}, "at most 4h"),
        ({"xids": {79: {"action": None}}}, "the action of 79 is empty or null"),
        ({"faults": {"Xid 79": NEVER}}, "Put 79 under gpufleet_xids"),
        ({"faults": {79: NEVER}}, "Put 79 under gpufleet_xids"),
        ({"rules": HOT, "faults": {"too_hto": NEVER}}, "Did you mean too_hot"),
        ({"test_options": {"dgcm": {"level": 3}}}, "Did you mean dcgm"),
        ({"test_options": {"dcgm": {"levle": 3}}}, "gpufleet_test_options.dcgm.levle is not an option"),
        ({"consent": "{xid_79: [], xid_79: [reboot]}"}, "one key twice"),
        ({"xids": "{79: {action: none, action: reboot}}"}, "one key twice"),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused(policy, message):
    with pytest.raises(InputError, match=message):
        read_policy({f"gpufleet_{name}": value for name, value in policy.items()})


def test_a_fault_may_have_a_name_like_that_of_a_rule_with_its_own_setting():
    policy = read_policy({"gpufleet_rules": HOT, "gpufleet_faults": {"too_hot": NEVER, "too_hot2": NEVER}})
    assert list(policy.faults) == ["too_hot", "too_hot2"]
