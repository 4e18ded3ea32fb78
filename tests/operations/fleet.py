"""The real `decide` and the real store, on made-up facts: a sweep at a thousandth of the cost."""

import time

from ansible_collections.gpufleet.repair.plugins.module_utils.probes.kernel_events import Events
from ansible_collections.gpufleet.repair.plugins.module_utils.probes.kernel_lines import Message
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.evidence import Collection, Evidence
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.orders import Orders, Person
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.plan import decide
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.steps import Report, Task
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.work import NodeView
from ansible_collections.gpufleet.repair.plugins.plugin_utils.notifications.delivery import Delivery
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store
from gpufleet.standin.facts import healthy_facts, pci_address


class Fleet:
    """`ago` puts everything that many seconds into the past."""

    def __init__(self, store, hosts=3, **policy):
        self.setting, self.store, self.ago = store, Store(store), 0
        self.facts = {f"node-{n}": healthy_facts(f"node-{n}") for n in range(1, hosts + 1)}
        self.variables = {}
        self.set(**{"mode": "approve", **policy})

    def set(self, **policy):
        self.variables |= {f"gpufleet_{name}": value for name, value in policy.items()}
        self.policy = read_policy(self.variables)

    def fail(self, *hosts, xid=79):
        for host in hosts:
            log, events = self.facts[host]["probes"]["kernel_log"], Events()
            seq = log["cursor"]["seq"] + 1
            events.add(Message("xid", xid, pci_address(0)), f"NVRM: Xid {xid}", seq, seq)
            log["cursor"] |= {"seq": seq, "usec": seq}
            log["events"] = [{**each, "boot_id": log["cursor"]["boot_id"], "age": 0} for each in events.facts()]
        self.sweep()

    def sweep(self):
        at = time.time() - self.ago
        self._decide({host: Evidence(Collection(at, facts), NodeView(at)) for host, facts in self.facts.items()})
        for facts in self.facts.values():
            facts["probes"]["kernel_log"]["events"] = []

    def report(self, host, task, **what):
        at = time.time() - self.ago
        self._decide({host: Evidence(node=NodeView(at), reports=[Report(task, at, **what)])})

    def order(self, give):
        def carry_out(records, now):
            give(orders := Orders(records, now - self.ago, Person("operator")))
            return orders.plan

        self.store.change(carry_out)

    def release(self, host):
        self.order(lambda orders: orders.release(host, "it is fine"))
        self.report(host, Task.RESTORE)

    def deliver(self):
        return Delivery(self.store, self.policy.routes).run()

    def _decide(self, evidence):
        policies = dict.fromkeys(evidence, self.policy)
        self.store.change(lambda records, now: decide(evidence, records, policies, now - self.ago), memories=evidence)
