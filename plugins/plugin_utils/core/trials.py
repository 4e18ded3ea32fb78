"""The tests of a validation: which to run next, and what follows from their results."""

from functools import partial

from .actions import REPAIRS
from .capacity import is_sound
from .case import Case
from .evacuation import work_on
from .incident import Validation, summaries
from .outcomes import fail, start_validation
from .records import HostRecord
from .results import describe, judge, keep
from .states import State
from .steps import Report, Task, Verdict
from .suites import passive_tests_for, tests_for, wanted
from .tracking import close_events
from .validation_settings import CROSS_HOST
from .values import MINUTE

# Someone may have installed a missing tool since.
TOOLS_AGAIN = 15 * MINUTE
PEERS_EACH_SIDE = 2


def has_passed(case: Case, validation: Validation, task: Task) -> bool:
    results = validation.results.get(task)
    if errors := describe(results or (), Verdict.ERROR):
        case.page("untested", f"A test that did not run is not a pass. {errors}", waits_for="hardware")
    return results is not None and not errors


def is_idle(case: Case) -> bool:
    work = work_on(case)
    busy = "work that cannot be seen" if work is None else ", ".join(w.name for w in work if w.gpus)
    if busy:
        case.hold("work", f"Its tests need idle GPUs, and wait for {busy}.", waits_for="its owner")
    return not busy


def host_tests_pass(case: Case, validation: Validation) -> bool:
    if has_passed(case, validation, Task.VALIDATE):
        return True
    tests = tests_for(case)
    if not tests or is_idle(case):
        case.do(Task.VALIDATE, f"Tests: {', '.join((*passive_tests_for(case), *tests))}.", tests=tests)
    return False


def cross_host_test_passes(case: Case, validation: Validation) -> bool:
    if CROSS_HOST not in wanted(case) or has_passed(case, validation, Task.CROSS_HOST):
        return True
    if peers := _good_peers(case):
        case.do(Task.CROSS_HOST, f"Tests its network against {', '.join(peers)}.", peers=peers)
    else:
        case.hold("no_peer", "Its cross-host test needs a healthy, idle host like it.", waits_for="an idle host")
    return False


def _good_peers(case: Case) -> tuple[str, ...]:
    """Some that share its switch and some that do not, so that a bad host can be told from a bad path."""
    record = case.record
    good = [
        host for host in case.fleet.members if (host.model, host.zone) == (record.model, record.zone) and _spare(host)
    ]
    switch = {domain for domain in record.domains if domain.startswith("switch:")}
    near = [host.name for host in good if switch & set(host.domains)]
    far = [host.name for host in good if host.name not in near]
    return (*sorted(near)[:PEERS_EACH_SIDE], *sorted(far)[: PEERS_EACH_SIDE if near else 2 * PEERS_EACH_SIDE])


def _spare(host: HostRecord) -> bool:
    return is_sound(host) and host.is_idle and not host.closed


def canary_passes(case: Case, validation: Validation) -> bool:
    if not case.policy.canary_command or has_passed(case, validation, Task.CANARY):
        return True
    if is_idle(case):
        case.do(Task.CANARY, "Runs a canary job through the scheduler.", partial(_begin_canary, case, validation))
    return False


def _begin_canary(case: Case, validation: Validation) -> None:
    validation.canary_until = case.now + case.policy.canary_timeout + 2 * MINUTE
    # Slurm runs it only on a node that is reserved and resumed. If that is left so, it is no person's doing.
    case.incident.restricted, case.incident.owns_block = True, False


def tested(case: Case, report: Report) -> None:
    record, validation, task = case.record, case.incident.validation, report.task
    if record.state is State.AWAITING_APPROVAL and task is Task.VALIDATE and report.claimed_at >= record.since:
        _rechecked(case, report)
    if validation is None or record.state is not State.VALIDATING or report.claimed_at < validation.since:
        return
    if task is Task.CANARY:
        validation.canary_until = None
        case.incident.owns_block = bool(case.node and case.node.ours and case.node.closed)
    judged = judge(case, report, tests_for(case) if task is Task.VALIDATE else (task,))
    if judged.only_slow and task not in validation.remeasured:
        validation.remeasured.append(task)
        case.log("evidence", f"A speed missed its mark, and is measured once more. {judged.failures}")
        return
    if judged.results and judged.results != validation.results.get(task):
        keep(case, judged, case.now - report.claimed_at)
    validation.results[task] = judged.results
    if judged.failures:
        # A power cap or a mistyped canary fails just so, and no repair should climb the ladder for that.
        doubtful = judged.only_slow or task is Task.CANARY
        fail(case, f"Validation failed. {judged.failures}", is_fault=True, for_a_person=doubtful)


def _rechecked(case: Case, report: Report) -> None:
    """A migration's evidence had grown old. A condition is present evidence, and an event must show again."""
    judged = judge(case, report, tests_for(case))
    keep(case, judged, case.now - report.claimed_at)
    present = summaries(f for f in case.record.live_faults if not f.event or f.last_seen >= report.claimed_at)
    if judged.failures or present:
        fail(case, f"Validation failed. {judged.failures or present}", is_fault=True)
    elif judged.passed:
        close_events(case, (None, *REPAIRS), "did not show again under test")
        start_validation(case, "It passed the tests that a migration waited for.")


def check_tools(case: Case) -> None:
    """Name a missing tool before the repair, while there is time to install it."""
    incident = case.incident
    if case.record.state not in (State.EVACUATING, State.AWAITING_APPROVAL) or case.record.silent:
        return
    if incident.missing_tools:
        case.page("missing_tools", f"Its validation will need {incident.missing_tools}.", waits_for="hardware")
    if incident.missing_tools is None or (incident.missing_tools and case.now >= incident.tools_at + TOOLS_AGAIN):
        tests = (*tests_for(case), *({CROSS_HOST} & set(wanted(case))))
        if tests:
            case.do(Task.CHECK_TOOLS, "Checks that the tools for its validation are there.", tests=tests)


def tools_checked(case: Case, report: Report) -> None:
    if not report.error:
        case.incident.missing_tools, case.incident.tools_at = report.detail, case.now
