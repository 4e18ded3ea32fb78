"""Error counters are judged by their growth. A total says nothing: it may be years old."""

from typing import Any, NamedTuple

from ..values import HOUR, MINUTE

WINDOW = HOUR
# Growth is summed in steps of this length, which keeps the baseline small.
STEP = 10 * MINUTE


class Counter(NamedTuple):
    fault: str
    limit: int
    """The growth within the window that is a fault."""


COUNTERS = {
    "ecc_uncorrected": Counter("gpu_ecc_errors", 1),
    "ecc_corrected": Counter("gpu_corrected_errors", 1000),
    "pcie_replays": Counter("gpu_corrected_errors", 480),
    "nvlink_crc_errors": Counter("gpu_corrected_errors", 6000),
    "nvlink_recoveries": Counter("gpu_corrected_errors", 1),
    "link_downed": Counter("rdma_link_flapping", 2),
    "carrier_changes": Counter("rdma_link_flapping", 3),
    "symbol_error": Counter("rdma_link_errors", 120),
    "link_error_recovery": Counter("rdma_link_errors", 30),
    "port_rcv_errors": Counter("rdma_link_errors", 1000),
    "rx_crc_errors": Counter("rdma_link_errors", 1000),
    "local_link_integrity_errors": Counter("rdma_link_errors", 1),
    "excessive_buffer_overrun_errors": Counter("rdma_link_errors", 1),
    "port_xmit_discards": Counter("rdma_retries", 36000),
    "local_ack_timeout_err": Counter("rdma_retries", 3600),
    "roce_slow_restart": Counter("rdma_retries", 36000),
    "rnr_nak_retry_err": Counter("rdma_retries", 1),
}
FLAPS = ("link_downed", "carrier_changes")


class Sample(NamedTuple):
    now: float
    """On the controller's clock."""
    uptime: float
    limits: dict[str, int]
    quiet: float


def follow(old: dict[str, Any] | None, values: dict[str, int | None], sample: Sample) -> dict[str, Any]:
    """One device's record after a new reading. `old` is None if this boot has no reading of it yet.

    The record holds `values`, when they were read (`at`) and last changed (`uptime`), the recent `growth` of each
    counter, and in `over` the time and the growth at which a counter was last past its limit.
    """
    if old is not None and sample.uptime < old.get("uptime", 0):
        return old  # An overlapping sweep has stored a later reading.
    step = int(sample.now // STEP * STEP)
    record: dict[str, Any] = {"values": values, "at": step, "uptime": sample.uptime}
    if old is None:
        return record if values else {}
    before = old.get("values", {})
    if values == before and "uptime" in old:
        record["uptime"] = old["uptime"]
        if "growth" not in old and "over" not in old:  # Nothing has grown lately, as on most devices at most sweeps.
            return record
    # What grew over a pause in sweeping did not all grow within one window.
    share = min(1.0, WINDOW / max(step - old.get("at", step), 1))
    # A link that goes down and retrains logs errors of every kind, whatever its quality.
    bounced = any((values.get(name) or 0) > (before.get(name) or 0) for name in FLAPS)
    for name in sorted(values.keys() & COUNTERS.keys()):
        value, was = values[name], before.get(name, 0)
        steps, over = old.get("growth", {}).get(name, []), old.get("over", {}).get(name)
        if value is None or was is None or (bounced and name not in FLAPS):
            value = was = 0
        if value < was:  # Someone cleared the counter, or reloaded the driver.
            was, steps, over = 0, [], None
        steps = _add([each for each in steps if each[0] > sample.now - WINDOW - STEP], step, (value - was) * share)
        grown = sum(amount for _, amount in steps)
        if value > was and grown >= sample.limits.get(name, COUNTERS[name].limit):
            over = [sample.now, round(grown)]
        if steps:
            record.setdefault("growth", {})[name] = steps
        if over and sample.now - over[0] < sample.quiet:
            record.setdefault("over", {})[name] = over
    return record


def _add(steps: list[list[float]], step: int, amount: float) -> list[list[float]]:
    if not amount:
        return steps
    if steps and steps[-1][0] == step:
        return [*steps[:-1], [step, steps[-1][1] + amount]]
    return [*steps, [step, amount]]
