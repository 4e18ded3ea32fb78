"""Taking a host's evidence into its record."""

from collections.abc import Iterable
from typing import Any

from . import bmc, hardware, leavers, tracking
from .case import Case
from .errors import InputError
from .evidence import BMC, LABELS, REACH, SCHEDULER, Collection
from .faults.examine import MACHINE_REPLACED, after_repair, examine, label_signals, make_signal
from .faults.model import Examination, Signal
from .records import Memory
from .spot_checks import fabric_reported, preflight_reported, suspect_reported
from .states import IN_QUARANTINE, IN_SERVICE, State
from .steps import Task
from .tracking import UNREACHABLE
from .values import DAY, FOREVER
from .work import NodeView

# How long a change stays a suspect for new faults, and how long a control plane's daemon may only have crashed.
RECENT = DAY


def take_in(case: Case) -> None:
    record, policy = case.record, case.policy
    if record.state in IN_QUARANTINE and record.scheduler != "none" and "scheduler" not in policy.model_fields_set:
        raise InputError(
            f"{record.name} is in quarantine under {record.scheduler}, and this inventory sets no gpufleet_scheduler. "
            "Use the fleet's own inventory, or another gpufleet_store."
        )
    record.scheduler = policy.scheduler
    record.pool, record.zone, record.domains, record.accepts = (
        policy.pool,
        policy.zone,
        policy.domains,
        policy.workloads,
    )
    collection = case.evidence.collection
    # Passes overlap, so the evidence of one may arrive after a later one's. A sweep in the future is a clock's error.
    if collection and not collection.at < record.swept_at <= case.now:
        leavers.note_return(case, collection.at)
        if collection.facts is None:
            _no_facts(case, collection)
        elif collection.facts["boot_id"] != (case.memory.previous_boot_id or None):
            _facts(case, collection, collection.facts)
        record.swept_at = collection.at
    if case.evidence.node and policy.scheduler != "none":
        _scheduler_view(case, case.evidence.node)
    if case.evidence.bmc:
        bmc.take_in(case, case.evidence.bmc)
    for report in case.evidence.reports:
        if report.task is Task.PREFLIGHT:
            preflight_reported(case, report)
        elif report.task is Task.CROSS_HOST and record.state in IN_SERVICE:
            fabric_reported(case, report)
        elif report.task is Task.VALIDATE and record.state is State.SUSPECT and case.incident.tested_for:
            suspect_reported(case, report)


def _facts(case: Case, collection: Collection, facts: dict[str, Any]) -> None:
    record, was, at = case.record, case.memory, collection.at
    repaired = record.state is State.UNDER_REPAIR and record.attempts[-1].done_at is not None
    found = examine(facts, after_repair(was.baseline) if repaired else was.baseline, case.policy, at)
    rebooted = record.boot_id not in ("", found.boot_id)
    unnamed_loss = rebooted and hardware.may_have_been_swapped(case)
    first_log = None if "kernel_log" in found.unknown else at
    host = facts["probes"].get("host", {})
    case.draft.plan.records.memories[record.name] = Memory(
        first_examined_at=first_log if was.first_examined_at is None else was.first_examined_at,
        baseline=found.baseline,
        gpus=found.gpus,
        tenants=found.tenants,
        versions=found.versions,
        identity={key: host[key] for key in ("serial", "uuid", "machine_id") if host.get(key)} or was.identity,
        absent=found.absent,
        changes=_still_recent(was.changes, found.changes, at),
        speeds={} if MACHINE_REPLACED in found.changes else was.speeds,
        agent=host.get("agent", was.agent),
        control_plane=_still_recent(was.control_plane, found.control_plane, at),
        previous_boot_id=record.boot_id if rebooted else was.previous_boot_id,
    )
    record.boot_id, record.runs_control = found.boot_id, collection.runs_control
    _replace_unknown(case, found.unknown)
    record.reached_at, record.silent = at, False
    _count_gpus(case, found)
    if rebooted:
        case.log("boot", f"It has restarted: boot id {found.boot_id}.", boot_id=found.boot_id)
        tracking.close_events(case, (None, *tracking.CURED_BY_A_RESTART), "was cleared by the restart")
    for change in found.changes:
        case.log("change", f"{change[0].upper()}{change[1:]}.")
    if was.gpus != found.gpus:
        hardware.note_new(case, was.gpus, found.gpus, unnamed_loss)
    if found.signals or record.faults:
        signals = [signal for signal in found.signals if not _dealt_with(case, signal)]
        elsewhere = (LABELS, SCHEDULER, BMC) if case.policy.reads_bmc else (LABELS, SCHEDULER)
        # That covers a rule or a folder that has left the policy, and so gives no answer any more.
        answered = {fault.probe for fault in record.faults.values()} - {*found.unknown, *elsewhere}
        tracking.follow(case, signals, answered, at + collection.took)


def _still_recent(earlier: dict[str, float], now: Iterable[str], at: float) -> dict[str, float]:
    return {text: then for text, then in earlier.items() if then > at - RECENT} | dict.fromkeys(now, at)


def _replace_unknown(case: Case, unknown: dict[str, str]) -> None:
    """The BMC is not asked at every sweep, so its last failure stands."""
    failure = case.record.unknown.get(BMC)
    case.record.unknown = {**unknown, BMC: failure} if failure and case.policy.reads_bmc else unknown


def _count_gpus(case: Case, found: Examination) -> None:
    record = case.record
    record.gpus = len(found.gpus) if case.policy.expected_gpus is None else case.policy.expected_gpus
    record.model = next((gpu.model for gpu in found.gpus if gpu.model), record.model)
    record.active_gpus = len({gpu for tenant in found.tenants or () for gpu in tenant.gpus})
    if case.policy.scheduler == "none":
        record.used_gpus = record.active_gpus
        record.owners = tuple(sorted({tenant.user for tenant in found.tenants or ()}))


def _dealt_with(case: Case, signal: Signal) -> bool:
    if signal.details.get("stamp") in case.record.forgiven:
        return True
    # The end of the log from before a repair's restart is that incident's evidence, and not news.
    repaired = signal.earlier_boot and case.record.state is State.UNDER_REPAIR
    if repaired:
        case.log("evidence", f"From before the restart: {signal.summary}")
    return repaired


def _no_facts(case: Case, collection: Collection) -> None:
    record = case.record
    asleep = case.node is not None and case.node.asleep
    _replace_unknown(case, {REACH: "the scheduler has powered it down" if asleep else collection.error})
    record.silent = collection.silent and not asleep
    down_for_repair = record.state is State.UNDER_REPAIR and case.now < (record.attempts[-1].deadline or FOREVER)
    if asleep or down_for_repair:
        return
    fault, how = (UNREACHABLE, "does not answer") if collection.silent else ("ssh_refused", "cannot be probed")
    signal = make_signal(case.policy, fault, f"The host {how}: {collection.error}", REACH)
    tracking.follow(case, [signal], {REACH}, collection.at)


def _scheduler_view(case: Case, node: NodeView) -> None:
    record, policy = case.record, case.policy
    record.set_unknown(SCHEDULER, node.error)
    if node.error:
        return
    record.closed, record.used_gpus = node.closed, sum(workload.gpus for workload in node.work)
    record.owners = tuple(sorted({workload.owner for workload in node.work if workload.owner}))
    signals = label_signals(node.labels, policy) if node.labels else []
    if doubt := _scheduler_doubt(case, node):
        # A fault or its repair causes these too, so during an incident they count only where they began it.
        causes = record.incident.causes.values() if record.incident else ()
        if record.state in IN_SERVICE or any(cause.name == doubt.fault for cause in causes):
            signals.append(doubt)
    if signals or record.faults:
        tracking.follow(case, signals, {LABELS, SCHEDULER}, node.at)


def _scheduler_doubt(case: Case, node: NodeView) -> Signal | None:
    if node.asleep:
        return None
    if node.ready is False and not case.record.silent:
        return make_signal(case.policy, "scheduler_not_ready", "The scheduler does not hear from it.", SCHEDULER)
    if node.gpus is not None and node.gpus < case.record.gpus:
        summary = f"The scheduler offers {node.gpus:g} of its {case.record.gpus} GPUs."
        return make_signal(case.policy, "scheduler_gpus_missing", summary, SCHEDULER)
    return None
