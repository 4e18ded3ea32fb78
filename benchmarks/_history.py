"""A store with a made-up history, of any size: python -m benchmarks._history FILE [HOSTS [DAYS]].

Its events have the shape of the core's own. They are written directly, since a year of real passes takes hours.
"""

import math
import random
import sys
import time
from dataclasses import asdict, replace
from itertools import accumulate

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.actions import Action
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import Plan
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.catalogue import CATALOGUE
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.model import Gpu
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.fleet import SAMPLE_EVERY
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.records import (
    Event,
    Fault,
    FleetRecord,
    HostRecord,
    Incident,
    Memory,
    Records,
    Request,
)
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.states import IN_QUARANTINE, State
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.steps import Result, Verdict
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import DAY, HOUR, MINUTE
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store

MODEL = "NVIDIA H100 80GB HBM3"
SLOTS = [f"0000:{bus:02x}:00" for bus in (0x18, 0x2A, 0x3A, 0x5D, 0x9A, 0xAB, 0xBA, 0xDB)]
POOLS = ("training",) * 5 + ("inference",) * 2 + ("research",)
FAULTS = (
    *[("gpu_off_bus", 79, Action.REBOOT, "The GPU fell off the PCIe bus.")] * 3,
    *[("gpu_memory_error", 48, Action.RESET_GPU, "The GPU has an uncorrectable memory error.")] * 2,
    ("gpu_firmware_error", 119, Action.REBOOT, "The GPU's firmware does not answer."),
    ("nvlink_down", None, Action.REBOOT, "Two of the GPU's NVLinks are down."),
    ("gpu_thermal", None, Action.SERVICE, "The GPU slows itself down to cool."),
)
SPEEDS = {"gemm_TFLOPS": (668, 0.011), "memory_GBps": (2790, 0.008), "host_to_device_GBps": (55, 0.018)}
# Every action records the policy in force, which is most of its size.
POLICY = {f"gpufleet_setting_{number}": "its value" for number in range(16)}


def build(path, hosts=10_000, days=365, days_between_faults=200, now=None):
    history = History(hosts, days, days_between_faults, time.time() if now is None else now)
    history.burn_in()
    return history.save(path, history.records)


def write_past(path, hosts):
    """Only incidents that have ended, and no hardware, so that real sweeps can go on from it."""
    history = History(hosts, 365, 200, time.time())
    going_on = {(name, record.incident.number) for name, record in history.records.hosts.items() if record.incident}
    history.events = [event for event in history.events if (event.host, event.incident) not in going_on]
    records = {name: HostRecord(name, incidents=record.incidents) for name, record in history.records.hosts.items()}
    history.save(path, Records(records))


class History:
    def __init__(self, hosts, days, days_between_faults, now):
        self.random, self.start, self.now = random.Random(3), now - days * DAY, now
        self.events, self.records = [], Records(fleet=FleetRecord(gpu_hour_cost=2))
        for index in range(hosts):
            name, used = f"node-{index + 1}", 8 * (self.random.random() < 0.88)
            self.records.hosts[name] = HostRecord(
                name,
                pool=POOLS[index * len(POOLS) // hosts],
                domains=(f"rack:rack-{index // 16 + 1}", f"switch:leaf-{index // 32 + 1}"),
                model=MODEL,
                gpus=8,
                used_gpus=used,
                owners=("ml",) if used else (),
                active_gpus=used,
                swept_at=now,
                reached_at=now,
            )
            gpus = (Gpu(pci, f"GPU-{index:08x}-{n}", f"165{index:07}{n:03}", MODEL) for n, pci in enumerate(SLOTS))
            self.records.memories[name] = Memory(gpus=tuple(gpus))
        for record in self.records.hosts.values():
            self._live(record, days_between_faults * DAY)

    def save(self, path, records):
        self._sample_capacity()
        store = Store(str(path))
        store.change(lambda *_: Plan(events=sorted(self.events, key=lambda event: event.at), records=records))
        return store

    def _live(self, record, between):
        """One host in fifty has a bad GPU, which fails ten times as often."""
        gpus = self.records.memories[record.name].gpus
        bad = self.random.choice(gpus) if self.random.random() < 0.02 else None
        at = self.start
        while (at := at + self.random.expovariate((10 if bad else 1) / between)) < self.now:
            at = self._incident(record, bad or self.random.choice(gpus), at)

    def _incident(self, record, gpu, at):
        name, xid, repair, summary = self.random.choice(FAULTS)
        kind, details = CATALOGUE[name], {"uuid": gpu.uuid, "serial": gpu.serial}
        seen = at - self._about(6)
        fault = Fault(name, summary, "gpu", kind.severity, kind.scope, seen, at, at, repair, gpu.pci, xid)
        fault = replace(fault, confirmed=True, details=details)
        context = {"exposed": [], "boot_id": "", "versions": {}, "changes": []}
        self.events.append(Event(at, "fault", summary, record.name, data={"fault": asdict(fault), **context}))
        record.incidents += 1
        record.incident, record.faults = Incident(record.incidents, at), {name: fault}
        for delay, what, data in self._course(fault):
            if (at := at + delay) > self.now:
                return at
            self.events.append(Event(at, what, summary, record.name, record.incidents, data=data))
            if what == "state":
                record.state, record.since = data["state"], at
            elif what in ("request", "answer"):
                record.incident.requests = [Request(1, repair, at, brief={"why": summary})] if what == "request" else []
        record.incident, record.faults = None, {}
        return at

    def _course(self, fault):
        """Each event, with the seconds since the one before."""

        def enter(state, delay=0):
            return delay, "state", {"state": state, "gpus": 8}

        def act(action, delay=0, **data):
            return delay, "action", {"action": action, "policy": POLICY, **data}

        by_hand = fault.action is Action.SERVICE
        yield from (enter(State.SUSPECT), enter(State.QUARANTINED))
        yield act(Action.QUARANTINE, cause=fault.label, first_evidence=fault.first_seen)
        yield self._about(2), "blocked", {"late": ["job"] * (self.random.random() < 0.05)}
        yield enter(State.EVACUATING)
        if self.random.random() < 0.1:
            yield act(Action.INTERRUPT, 2 * HOUR, jobs=["job"], lost_gpu_hours=self._about(24))
        yield enter(State.AWAITING_APPROVAL, self._about(50 * MINUTE))
        if by_hand or self.random.random() < 0.5:
            waited = self._about(5 * HOUR if by_hand else HOUR)
            yield 0, "request", {"request": 1, "action": fault.action, "quiet": False}
            yield waited, "answer", {"request": 1, "approved": True, "waited": waited}
        yield from (act(fault.action), enter(State.UNDER_REPAIR))
        yield enter(State.VALIDATING, self._about(8 * HOUR if by_hand else 12 * MINUTE))
        results = [asdict(Result(test, Verdict.PASS, "", pci)) for test in ("execution", "memory") for pci in SLOTS]
        yield 5 * MINUTE, "tests", {"passed": True, "results": results, "seconds": 5 * MINUTE, "gpus": 8}
        yield act(Action.RESTORE, 4 * HOUR if by_hand else 30 * MINUTE)
        yield from (enter(State.RESTORED), enter(State.ELIGIBLE, 2))

    def burn_in(self):
        """The newest hosts arrived two days ago."""
        names = list(self.records.hosts)
        for name in names[-max(4, min(256, len(names) // 8)) :]:
            results = []
            for metric, (usual, spread) in SPEEDS.items():
                for pci in SLOTS:
                    share = self.random.gauss(0.9 if self.random.random() < 0.006 else 1, spread)
                    verdict = Verdict.PASS if share >= 0.93 else Verdict.FAIL
                    results.append(asdict(Result(metric.split("_")[0], verdict, "", pci, {metric: usual * share})))
            data = {"results": results, "seconds": HOUR, "gpus": 8, "model": MODEL, "burn_in": "new-racks"}
            self.events.append(Event(self.now - 2 * DAY, "tests", "Burn-in.", name, data=data))

    def _sample_capacity(self):
        times = range(int(self.start), int(self.now), SAMPLE_EVERY)
        changes, total = [0] * (len(times) + 2), 8 * len(self.records.hosts)
        for event in self.events:
            if event.kind == "state" and event.data["state"] in (State.QUARANTINED, State.RESTORED):
                change = 8 if event.data["state"] in IN_QUARANTINE else -8
                changes[math.ceil((event.at - times[0]) / SAMPLE_EVERY)] += change
        for at, out in zip(times, accumulate(changes), strict=False):
            load = 0.84 + 0.04 * math.sin(at / DAY * math.tau) + 0.03 * math.sin(at / DAY * math.tau / 7)
            reserved = min(total - out, round(total * load))
            gpus = {"total": total, "healthy": total - out, "reserved": reserved, "active": round(reserved * 0.88)}
            self.events.append(Event(at, "capacity", "", data=gpus))

    def _about(self, usual):
        return usual * self.random.lognormvariate(0, 0.6)


if __name__ == "__main__":
    build(sys.argv[1], *map(int, sys.argv[2:]))
