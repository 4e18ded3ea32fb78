"""Judging what tests returned: every test must be there, and every speed must reach its mark."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import median

from .case import Case
from .expectations import is_speed, judge_speed
from .faults.model import Gpu
from .steps import Report, Result, Verdict
from .validation_settings import CROSS_HOST

LEAST_FOR_A_MEDIAN = 3
HISTORY = 5


@dataclass(frozen=True, slots=True)
class Judged:
    results: tuple[Result, ...]
    only_slow: bool
    """Nothing failed but a speed, which is worth measuring once more."""
    left_out: tuple[str, ...] = ()
    """The optional tests that the host could not run."""

    @property
    def passed(self) -> bool:
        return all(result.verdict is Verdict.PASS for result in self.results)

    @property
    def failures(self) -> str:
        return describe(self.results, Verdict.FAIL)


def describe(results: Iterable[Result], verdict: Verdict) -> str:
    chosen = (result for result in results if result.verdict is verdict)
    return " ".join(f"{r.test}{f' on {r.device}' if r.device else ''}: {r.detail.rstrip('.')}." for r in chosen)


def judge(case: Case, report: Report, tests: Iterable[str]) -> Judged:
    ran = {result.test for result in report.results}
    missing = [test for test in tests if test not in ran]
    left_out = tuple(test for test in missing if test in case.policy.optional_tests and not report.error)
    why = report.error or "it gave no result"
    absent = [Result(test, Verdict.ERROR, why) for test in missing if test not in left_out]
    # A pair's speed was judged when it was measured. A median now could blame this host for a slow peer.
    results = tuple(r if r.test == CROSS_HOST else _timed(case, r, report.results) for r in report.results)
    slow = any(result.verdict is Verdict.FAIL for result in results)
    only_slow = slow and all(result.verdict is not Verdict.FAIL for result in report.results)
    return Judged((*results, *absent), only_slow, left_out)


def keep(case: Case, judged: Judged, seconds: float, burn_in: str | None = None) -> None:
    """Log the results. Figures that passed become what later ones are compared with."""
    tests = ", ".join(dict.fromkeys(result.test for result in judged.results))
    left_out = "".join(f" It lacks what {test} needs, so that did not run." for test in judged.left_out)
    trouble = judged.failures or describe(judged.results, Verdict.ERROR)
    devices = {result.device for result in judged.results}
    tested = {gpu.pci: gpu for gpu in case.memory.gpus if gpu.uuid and gpu.pci in devices}
    case.log(
        "tests",
        f"Passed {tests}.{left_out}" if judged.passed else f"Did not pass. {trouble}",
        passed=judged.passed,
        results=[asdict(result) for result in judged.results],
        seconds=seconds,
        model=case.record.model,
        gpus=case.record.gpus,
        # So that `gpufleet explain SERIAL` finds a GPU's tests in every host that it was in.
        hardware={pci: [gpu.serial, gpu.uuid] for pci, gpu in tested.items()},
        **({} if burn_in is None else {"burn_in": burn_in}),
    )
    _note_failed_gpus(case, judged.results, tested)
    if judged.passed and (measured := list(_speeds(judged.results))):
        history = {key: figures for key, figures in case.memory.speeds.items() if _still_here(case, key)}
        for result, metric, figure in measured:
            key = _history_key(case, result, metric)
            history[key] = [*history.get(key, ()), figure][-HISTORY:]
        case.draft.plan.records.memories[case.record.name] = replace(case.memory, speeds=history)
        metrics = {metric for _, metric, _ in measured}
        case.record.speeds = case.record.speeds | {m: median(_figures(judged.results, m)) for m in metrics}


def _note_failed_gpus(case: Case, results: Iterable[Result], tested: Mapping[str, Gpu]) -> None:
    verdicts = {(tested[r.device].uuid, r.test): r.verdict for r in results if r.device in tested}
    standing = dict(failure for failure in case.record.failed_gpus.items() if verdicts.get(failure) is not Verdict.PASS)
    case.record.failed_gpus = standing | dict(failure for failure, was in verdicts.items() if was is Verdict.FAIL)


def _speeds(results: Iterable[Result]) -> Iterator[tuple[Result, str, float]]:
    for result in results:
        if result.verdict is Verdict.PASS:
            yield from (
                (result, m, figure) for m, figure in result.metrics.items() if figure is not None and is_speed(m)
            )


def _figures(results: Iterable[Result], metric: str) -> list[float]:
    return [figure for _, name, figure in _speeds(results) if name == metric]


def _timed(case: Case, result: Result, siblings: Sequence[Result]) -> Result:
    record, policy = case.record, case.policy
    verdicts = [
        judge_speed(
            metric,
            figure,
            record.model,
            policy.speed_floors,
            _fleet_median(case, metric, siblings),
            case.memory.speeds.get(_history_key(case, result, metric), ()),
            gpus=record.gpus,
            line_rate=policy.expected_rdma_rate or result.metrics.get("line_rate"),
        )
        for _, metric, figure in _speeds([result])
    ]
    missed = [verdict for verdict in verdicts if verdict.verdict is not Verdict.PASS]
    if not verdicts:
        return result
    detail = " ".join(verdict.detail for verdict in missed or verdicts)
    return replace(result, verdict=missed[0].verdict if missed else Verdict.PASS, detail=detail)


def _fleet_median(case: Case, metric: str, siblings: Sequence[Result]) -> float | None:
    """Over the other hosts of this kind. While they are too few, the host's own devices join them."""
    record = case.record
    alike = (host for host in case.fleet.members if (host.model, host.gpus) == (record.model, record.gpus))
    figures = [host.speeds[metric] for host in alike if metric in host.speeds and host.name != record.name]
    if len(figures) < LEAST_FOR_A_MEDIAN:
        figures += _figures(siblings, metric)
    return median(figures) if len(figures) >= LEAST_FOR_A_MEDIAN else None


def _history_key(case: Case, result: Result, metric: str) -> str:
    """Within a host, a GPU's marks follow its UUID. Another host has its own power cap, cooling and links."""
    device = next((gpu.uuid for gpu in case.memory.gpus if gpu.pci == result.device and gpu.uuid), result.device)
    return f"{device} {metric}"


def _still_here(case: Case, key: str) -> bool:
    return not key.startswith("GPU-") or any(key.startswith(f"{gpu.uuid} ") for gpu in case.memory.gpus)
