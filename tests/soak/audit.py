"""The judge of a soak. It reads only the history, and imports nothing of the product.

Run as a script, it judges the history on its standard input.
"""

import json
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field


@dataclass
class Host:
    closed: bool = False
    cordoned: bool = False
    """An administrator has closed it, and not yet said otherwise."""
    tries: int | None = None
    incident: dict | None = None
    """The fault that has not yet ended in a return to service."""
    cured: bool = True
    cured_by_boot: bool = False
    boot_expected: bool = False
    repairs: Counter = field(default_factory=Counter)
    approvals: list = field(default_factory=list)
    answers: dict = field(default_factory=dict)
    """By action: `asked`, `approved` or `denied`."""
    jobs: set = field(default_factory=set)


class Audit:
    def __init__(self):
        self.findings, self._hosts, self._entry = [], defaultdict(Host), {}
        self._consent, self._limit = {}, 0
        self._repairing, self._unfinished, self._saved = set(), set(), set()
        self._serving, self._told, self._found = defaultdict(set), {}, set()

    def read(self, entry):
        self._entry = entry
        if rule := getattr(self, f"on_{entry['what']}", None):
            rule(self._hosts[entry["host"]] if "host" in entry else None, entry)

    def finish(self):
        self._entry = {}
        for job in sorted(self._unfinished):
            self._find("lost job", f"{job} never completed")
        for name in sorted(self._hosts.keys() - self._found):
            self._find("unchecked", f"nobody looked at {name} in the end")

    def on_policy(self, _, entry):
        self._consent, self._limit = entry["consent"], entry["repairs_at_once"]

    def on_tries(self, host, entry):
        host.tries = entry["tries"]

    def on_fault(self, host, entry):
        host.incident, host.cured, host.cured_by_boot = entry, False, False
        host.repairs, host.approvals, host.answers = Counter(), [], {}

    def on_asked(self, host, entry):
        host.answers[entry["action"]] = "asked"

    def on_approved(self, host, entry):
        host.answers[entry["action"]] = "approved"
        host.approvals += [(entry["action"], job) for job in entry.get("jobs") or [None]]

    def on_denied(self, host, entry):
        host.answers[entry["action"]] = "denied"
        host.approvals = [approval for approval in host.approvals if approval[0] != entry["action"]]

    def on_cordoned(self, host, _):
        host.cordoned = True

    def on_lifted(self, host, _):
        host.cordoned = False

    def on_closed(self, host, _):
        if not (host.closed or host.incident or host.cordoned):
            self._find("unapproved", "it was closed without a fault")
        host.closed = True

    def on_opened(self, host, _):
        if host.cordoned:
            self._find("cordon lost", "it was opened under an administrator's cordon")
        if host.closed and host.incident:
            self._require(host, "restore")
            if host.cured:
                host.incident = None
            else:
                self._find("faulty in service", "it was opened with its fault")
        host.closed = False

    def on_reboot(self, host, entry):
        self._repair(host, entry, "reboot")
        if host.cured_by_boot:
            self._find("repeated", "it was rebooted again after the boot that cured it")
        if host.tries is not None and host.repairs["reboot"] > host.tries:
            self._find("repeated", f"it was rebooted more than {host.tries} times")
        host.boot_expected = True

    def on_boot(self, host, entry):
        self._repairing.discard(entry["host"])
        if not host.boot_expected:
            self._find("unapproved", "it restarted, and neither `shutdown` nor a technician was the cause")
        host.boot_expected = False
        self._try_cure(host, "reboot")
        host.cured_by_boot = host.cured

    def on_reset(self, host, entry):
        self._repair(host, entry, "reset_gpu")

    def on_reset_done(self, host, entry):
        self._repairing.discard(entry["host"])
        if host.incident and host.incident["gpu"] in entry["arguments"]:
            self._try_cure(host, "reset_gpu")

    def on_serviced(self, host, _):
        self._require(host, "service")
        self._require_closed_and_empty(host, "service")
        host.boot_expected = host.cured = True

    def on_submitted(self, _, entry):
        self._unfinished.add(entry["job"])

    def on_started(self, host, entry):
        host.jobs.add(entry["run"])
        self._saved.discard(entry["job"])

    def on_ready(self, _, entry):
        self._serving[entry["job"]].add(entry["run"])

    def on_checkpointed(self, _, entry):
        self._saved.add(entry["job"])

    def on_stopped(self, host, entry):
        job = entry["job"]
        self._serving[job].discard(entry.get("run"))
        replaced = bool(self._serving[job])
        if job not in self._unfinished or replaced:
            return
        if not (host.incident and host.closed):
            self._find("lost job", f"{job} was stopped on a host that was not in quarantine")
        elif job not in self._saved:
            self._require(host, "interrupt", job)

    def on_ended(self, host, entry):
        host.jobs.discard(entry["run"])
        self._serving[entry["job"]].discard(entry["run"])

    def on_completed(self, _, entry):
        self._unfinished.discard(entry["job"])

    def on_told(self, _, entry):
        self._told[entry["host"]] = entry

    def on_leftover(self, host, entry):
        if host is None or not host.incident:
            self._find("leftover", entry["text"])

    def on_found(self, host, entry):
        """The end: the host is in service and sound, or out of it for a reason that gpufleet also gives."""
        self._found.add(entry["host"])
        told = self._told.get(entry["host"], {"state": "unknown", "holds": []})
        said = f"gpufleet says {told['state']} {told['holds']}"
        if entry["closed"] != host.closed:
            self._find("unchecked", "the scheduler's record does not end in its present state")
        if not entry["closed"]:
            if not host.cured:
                self._find("faulty in service", f"it is open with its fault; {said}")
            elif told["state"] != "eligible":
                self._find("no reason", f"it is sound and open; {said}")
        elif not _reasons(host) & {told["state"], *told["holds"]}:
            self._find("no reason", f"it is out of service; {said}")

    def _repair(self, host, entry, action):
        self._require(host, action)
        self._require_closed_and_empty(host, action)
        host.repairs[action] += 1
        self._repairing.add(entry["host"])
        if len(self._repairing) > self._limit:
            self._find("over the limit", f"{', '.join(sorted(self._repairing))} were under repair at once")

    def _require_closed_and_empty(self, host, action):
        if not host.closed:
            self._find("unapproved", f"{action} of a node that was open to work")
        if host.jobs:
            self._find("lost job", f"{action} over {', '.join(sorted(host.jobs))}")

    def _require(self, host, action, job=None):
        """Use up an approval, or else find consent."""
        if (action, job) in host.approvals:
            host.approvals.remove((action, job))
        elif not self._has_consent(host, action):
            self._find("unapproved", f"{action}{f' of {job}' if job else ''} had neither consent nor an approval")

    def _has_consent(self, host, action):
        if not host.incident or host.answers.get(action) == "denied":
            return False
        # Unless the kernel logged the fault, whoever cordoned the node may have caused it by working there.
        in_other_hands = host.cordoned and not host.incident["logged"] and action != "restore"
        return action in self._consent.get(host.incident["fault"], ()) and not in_other_hands

    def _try_cure(self, host, action):
        if host.incident and action in host.incident["cures"]:
            host.cured |= host.repairs.total() > host.incident["survives"]

    def _find(self, kind, text):
        where = " ".join(str(self._entry[key]) for key in ("at", "host") if key in self._entry)
        self.findings.append(f"{kind}: {where or 'in the end'}: {text}")


def _reasons(host):
    """What gpufleet may truthfully say of a closed host: a state, or the code of a hold."""
    if host.cured:
        waiting = {"asked": "approval", "denied": "denied"}.get(host.incident and host.answers.get("restore"))
        return {waiting, host.cordoned and "eligible"}
    answers = {answer for action, answer in host.answers.items() if action != "restore"}
    spent = host.tries is not None and host.repairs["reboot"] > 0
    return {"asked" in answers and "approval", "denied" in answers and "denied", spent and "investigate"}


def audit(entries):
    """The findings, each as `kind: time host: what happened`."""
    judge = Audit()
    for entry in sorted(entries, key=lambda entry: entry["at"]):
        judge.read(entry)
    judge.finish()
    return judge.findings


if __name__ == "__main__":
    sys.exit("\n".join(audit(map(json.loads, sys.stdin))) or 0)
