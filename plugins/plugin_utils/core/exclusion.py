"""Taking out single GPUs through a site's hook, so that the others keep working while the repair awaits permission."""

from functools import partial

from .actions import REPAIRS
from .case import Case
from .faults.model import Scope
from .ladder import gpus_to_reset, next_repair
from .permission import Question, permit, withdraw
from .steps import Report, Task


def only_devices(case: Case) -> bool:
    """Whether the quarantine is still that of some GPUs. Once it covers the whole host, it stays so."""
    incident, faults = case.incident, case.record.live_faults
    if not case.policy.device_command or incident.whole_host:
        return False
    gpus, repair = gpus_to_reset(case), next_repair(case)
    one_gpu_each = all(fault.scope is Scope.GPU and fault.needs_repair for fault in faults)
    if gpus and repair and one_gpu_each and not incident.held_by:
        withdraw(case, lambda r: r.action in REPAIRS and r.action is not repair, "the repair has changed")
        case.hold(
            "excluded", "Only its faulty GPUs are out. Its work leaves once the repair is allowed.", None, "hardware"
        )
        if not permit(case, Question(repair), possible=False):
            if incident.excluded_at is None or not set(gpus) <= set(incident.excluded):
                case.do(Task.EXCLUDE, f"Excludes {', '.join(gpus)}.", partial(_begin, case, gpus), devices=gpus)
            return True
        case.record.holds.clear()
    incident.whole_host = True
    return False


def _begin(case: Case, gpus: tuple[str, ...]) -> None:
    case.incident.excluded, case.incident.excluded_at = tuple(sorted({*case.incident.excluded, *gpus})), None


def include(case: Case) -> None:
    if gpus := case.incident.excluded:
        case.do(Task.EXCLUDE, f"Takes {', '.join(gpus)} back in.", devices=gpus, undo=True)


def reported(case: Case, report: Report) -> None:
    """An unfinished report is of GPUs that are out, and a finished one of GPUs that are back."""
    incident = case.incident
    if report.error:
        case.log("failure", f"gpufleet_device_command failed: {report.error}")
        incident.whole_host = True
    elif report.finished:
        incident.excluded, incident.excluded_at = (), None
    else:
        incident.excluded_at = case.now
        case.log("blocked", f"No new work is placed on {', '.join(incident.excluded)}.", gpus=len(incident.excluded))
