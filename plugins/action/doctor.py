from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import asdict

from ansible import constants

from ..plugin_utils.core.errors import InputError
from ..plugin_utils.core.policy import Policy, agreed
from ..plugin_utils.doctor.controller import check_log_folder, check_notifications, check_store
from ..plugin_utils.doctor.findings import Finding, Level, Tray, bad_policy, grouped, lines, ok
from ..plugin_utils.doctor.scheduler import check_scheduler
from ..plugin_utils.spool import plain
from ..plugin_utils.stages.base import FleetStage, Result
from ..plugin_utils.store.location import log_folder
from ..plugin_utils.store.store import Store


class ActionModule(FleetStage):
    ACTS = False

    def perform(self) -> Result:
        hosts, policies = [str(host) for host in self.variables["ansible_play_hosts_all"]], {}
        for host in hosts:
            with suppress(InputError):  # The host's own findings name it.
                policies[host] = self.policy_of(host)
        tray = Tray(constants.DEFAULT_LOCAL_TMP)
        of_hosts = [finding for host in hosts for finding in tray.take(host)]
        findings = grouped([*_check_controller(policies), *of_hosts, *_check_schedulers(policies)])
        return {
            "ready": all(finding.level is not Level.PROBLEM for finding in findings),
            **plain({"findings": [*map(asdict, findings)], "lines": [*lines(findings)]}),
        }


def _check_controller(policies: dict[str, Policy]) -> Iterator[Finding]:
    if not policies:
        return
    try:
        shared = agreed(policies)
        store = Store(shared.store.get_secret_value(), read_only=True)
    except InputError as error:
        yield bad_policy(error)
        return
    for host, policy in policies.items():
        yield ok("policy", f"It is valid, and its mode is {policy.mode}.").on(host)
    yield from check_store(store)
    for setting in sorted({policy.log_dir for policy in policies.values()}):
        yield check_log_folder(log_folder(setting, store.location))
    yield from check_notifications(shared)


def _check_schedulers(policies: dict[str, Policy]) -> Iterator[Finding]:
    connections: dict[Hashable, dict[str, Policy]] = defaultdict(dict)
    for host, policy in policies.items():
        connections[policy.scheduler_key][host] = policy
    for group in connections.values():
        yield from check_scheduler(group)
