"""What a request tells the person who must answer it."""

from collections.abc import Collection

from .actions import REPAIRS, Action
from .case import Case
from .incident import labels, summaries
from .ladder import next_repair
from .values import show_duration
from .work import WorkClass, Workload, work_key

_WHAT = {
    Action.QUARANTINE: "Close {host} to new work. Running work carries on.",
    Action.INTERRUPT: "Stop work on {host}. What it did since its last checkpoint is lost.",
    Action.RESET_GPU: "Reset the faulty GPUs of {host}.",
    Action.REBOOT: "Save the logs of {host}, and reboot it.",
    Action.POWER_CYCLE: "Cut and restore the power of {host} through its BMC.",
    Action.REPROVISION: "Reinstall {host}. This ERASES its local data.",
    Action.MIGRATE: "Recreate {host} on another machine. This ERASES its local data.",
    Action.SERVICE: "Hand {host} to a person for work on its hardware. It waits until `gpufleet serviced`.",
    Action.RESTORE: "Return {host} to service.",
}
_FORCE = " This overrides disruption budgets, and deletes work that does not stop."


def describe_work(workload: Workload, now: float) -> str:
    facts = [workload.kind, workload.owner and f"owned by {workload.owner}", f"{workload.gpus:g} GPUs"]
    if workload.started_at is not None:
        facts.append(f"running for {show_duration(max(0, now - workload.started_at) // 60 * 60)}")
    if workload.group:
        facts.append(f"takes all of {workload.group} with it")
    if workload.kind is not WorkClass.STATELESS:
        facts.append(f"saves to {workload.checkpoint}" if workload.checkpoint else "no known checkpoint")
    facts += [workload.local_data and f"would lose {workload.local_data}", workload.restart, workload.note]
    if workload.restart_time is not None:
        facts.append(f"restarts in {show_duration(workload.restart_time)}")
    return f"{workload.name} ({', '.join(filter(None, facts))})"


def brief(case: Case, action: Action, scope: Collection[str], force: bool) -> dict[str, str]:
    missing = case.incident.missing_tools if action in REPAIRS else ""
    return {
        "why": _why(case, action),
        "what": _WHAT[action].format(host=case.record.name) + (_FORCE if force else ""),
        "when": _when(case, action),
        "affected": _affected(case, scope),
        "if it fails": _if_it_fails(case, action),
        "capacity": _capacity(case),
        **({"missing": f"It cannot be validated afterwards without {missing}."} if missing else {}),
    }


def _why(case: Case, action: Action) -> str:
    validation = case.incident.validation
    if action is not Action.RESTORE or validation is None:
        return summaries(case.record.live_faults)
    causes = labels(case.incident.causes.values()) or "work by hand"
    tests = (
        ", ".join(dict.fromkeys(result.test for results in validation.results.values() for result in results))
        or "its checks"
    )
    return f"After {causes}, it passed {tests}, and stayed clear while it was watched."


def _when(case: Case, action: Action) -> str:
    others = (
        [] if action is Action.INTERRUPT else [hold.reason for hold in case.record.holds if hold.code != "approval"]
    )
    windows = ", ".join(map(str, case.policy.windows))
    if action not in (Action.QUARANTINE, Action.RESTORE) and windows:
        others.append(f"Only within {windows} ({case.policy.timezone}).")
    return "Once these are past: " + " ".join(others) if others else "As soon as it is approved."


def _affected(case: Case, scope: Collection[str]) -> str:
    incident, parts = case.incident, []
    for workload in incident.work:
        if not scope or work_key(workload) in scope:
            departure = incident.departures.get(work_key(workload))
            obstacle = f": {departure.obstacle}" if departure and departure.obstacle else ""
            parts.append(describe_work(workload, case.now) + obstacle)
    text = "; ".join(parts) or "No work is on the host"
    if case.node and case.node.theirs:
        text += f". Someone else's marks stay on the node: {case.node.theirs}"
    domains = dict.fromkeys((*case.record.domains, *(d for fault in case.record.live_faults for d in fault.domains)))
    return text.rstrip(".") + (f". It depends on {', '.join(domains)}." if domains else ".")


def _if_it_fails(case: Case, action: Action) -> str:
    if action is Action.RESTORE:
        return "A fault that comes back quarantines it again, and earns it stronger tests."
    if action in (Action.QUARANTINE, Action.INTERRUPT):
        return "Nothing is forced, and nothing is repaired over running work."
    following = next_repair(case, after=action)
    return "It stays in quarantine, and " + (f"{following} comes next." if following else "a person must investigate.")


def _capacity(case: Case) -> str:
    record = case.record
    text = f"{record.model or 'Fleet'}: {case.fleet.capacity(record.model)}."
    return f"{text} Zone {record.zone}: {case.fleet.capacity(record.model, record.zone)}." if record.zone else text
