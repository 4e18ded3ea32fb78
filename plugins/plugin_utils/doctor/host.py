"""The checks of one host, and of what repairs it from outside."""

from collections.abc import Iterator
from typing import Any

from ..core.actions import Action
from ..core.errors import InputError
from ..core.faults.examine import examine
from ..core.faults.model import Examination
from ..core.ladder import can_reprovision
from ..core.policy import Policy
from ..core.suites import on_the_host
from ..core.validation_settings import SUITES
from ..stages.host import HostStage, NoAnswerError
from ..stages.providers import site_folder
from ..stages.testing import call
from .findings import Finding, ok, problem, warning

_BECOME = "Set ansible_become: true, for an account that may use sudo without a password."
_LOGIN = "Check ansible_host, ansible_user, the key and known_hosts, and that the host has Python 3.9 or later."
_PROBE_FIXES = {
    "denied": _BECOME,
    "hung": "Look at the host, whose driver or mount may hang. If it is only slow, raise gpufleet_probe_deadline.",
}
_DEADLINE = 30


def check_host(stage: HostStage) -> Iterator[Finding]:
    yield from _providers(stage)
    collection = stage.look()
    if collection.facts is None:
        yield problem("ssh", collection.error, _BECOME if "sudo" in collection.error else _LOGIN)
        if stage.policy.bmc_url:
            yield warning("bmc", "It is not checked, since the host did not say who it is.", "Fix ssh first.")
        return
    yield ok("ssh", "Ansible runs modules there.")
    if collection.runs_control:
        yield warning("ssh", "The controller or the store runs there, so its repairs always ask.", "Move them off it.")
    yield from _privileges(stage)
    found = examine(collection.facts, {}, stage.policy, collection.at)
    yield from list(_probes(found, collection.facts["probes"])) or [ok("probes", "Every probe answers.")]
    yield from check_persistence(collection.facts["probes"])
    if found.gpus:
        yield from _test_tools(stage)
    else:
        yield warning("probes", "No GPU was found.", "Install NVIDIA's driver, or leave it out with gpufleet_hosts.")
    if stage.policy.bmc_url:
        yield from _bmc(stage.policy, collection.facts["probes"].get("host", {}))


def _probes(found: Examination, probes: dict[str, Any]) -> Iterator[Finding]:
    for name, cause in found.unknown.items():
        probe = probes.get(name, {})
        if probe.get("written") is not False:  # Not writing to a checkpoint folder was our own choice.
            fix = "Put that right on the host. Until then, what this probe covers is unknown."
            yield problem(
                "probes", f"The probe {name} has no answer: {cause}", _PROBE_FIXES.get(probe.get("status", ""), fix)
            )
    for signal in found.signals:
        if signal.probe.startswith("checkpoint:"):
            yield problem("probes", signal.summary, "Mount it, or correct gpufleet_checkpoint_dirs.")


def check_persistence(probes: dict[str, Any]) -> Iterator[Finding]:
    if not all(gpu["persistence"] for gpu in probes["gpu"].get("gpus", ())):
        summary = "Persistence mode is off, so each sweep of idle GPUs waits while the driver starts them."
        yield warning("probes", summary, "Run nvidia-persistenced, without --no-persistence-mode.")


def _privileges(stage: HostStage) -> Iterator[Finding]:
    policy = stage.policy
    command = policy.reboot_command[0] if policy.reboot_command else ""
    try:
        answer = stage.module("check_host", _DEADLINE, root=policy.host_root, reboot_command=command)
    except NoAnswerError as error:
        answer = {"failed": True, "msg": str(error)}
    # Observing repairs nothing, so there it is only what will be needed later.
    lacking = warning if policy.mode == "observe" else problem
    if answer.get("failed"):
        yield problem("privileges", answer["msg"], _LOGIN)
    elif not answer["privileged"]:
        yield lacking("privileges", "Modules do not run as root, which repairs and tests need.", _BECOME)
    elif not answer["can_reboot"]:
        yield lacking("privileges", f"There is no program {command!r} to reboot with.", "Set gpufleet_reboot_command.")
    else:
        yield ok("privileges", "Modules run as root, and find the reboot command.")


def _test_tools(stage: HostStage) -> Iterator[Finding]:
    policy = stage.policy
    of_faults = [test for name in policy.fault_names() for test in policy.fault_class(name).tests]
    tests = on_the_host([*policy.suite(*SUITES, *policy.suites), *of_faults])
    answer = call(stage, "health_tests", tests, plan_only=True)
    if answer.get("failed"):
        yield problem("tests", answer["msg"], "Check gpufleet_suites and gpufleet_test_options.")
    elif not answer["missing"]:
        yield ok("tests", "Nothing is missing for validation.")
    missing = answer.get("missing", {})
    for lacking in sorted({name for names in missing.values() for name in names}):
        needs = ", ".join(test for test, names in missing.items() if lacking in names)
        fix = "Install it on the host. A test that cannot run is not a pass, so the host would not be restored."
        yield problem("tests", f"There is no {lacking}, which these tests need: {needs}.", fix)


def _providers(stage: HostStage) -> Iterator[Finding]:
    policy = stage.policy
    for action in (Action.REPROVISION, Action.MIGRATE):
        try:
            if site_folder(stage, action):
                yield ok("providers", f"The task files for {action} are there.")
        except InputError as error:
            yield problem("providers", error, "Add the files, or correct the folder, which starts at the inventory's.")
    ways = {
        Action.POWER_CYCLE: (policy.bmc_url, "gpufleet_bmc_url"),
        Action.REPROVISION: (can_reprovision(policy), "gpufleet_reprovision_tasks, or a BMC and gpufleet_bmc_boot"),
        Action.MIGRATE: (policy.migrate_tasks, "gpufleet_migrate_tasks"),
    }
    for action, (provided, setting) in ways.items():
        if not provided and any(action in actions for actions in policy.consent.values()):
            yield warning(
                "providers", f"{action} has consent, but nothing to do it, so it is skipped.", f"Set {setting}."
            )


def _bmc(policy: Policy, machine: dict[str, Any]) -> Iterator[Finding]:
    from ..bmc_round import read_bmc  # Slow to import.

    reading = read_bmc(policy, machine)
    if reading.error:
        summary = reading.error.replace(f" at {policy.bmc_url}", "")
        yield problem("bmc", summary, "Check this host's gpufleet_bmc_url, account, password and gpufleet_bmc_ca.")
        return
    yield ok("bmc", "Its BMC answers, and belongs to this machine.")
    if reading.health in ("Warning", "Critical"):
        yield warning("bmc", f"Its BMC rates its health as {reading.health}.", "Read the BMC's event log.")
