from itertools import accumulate

from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.counters import STEP, WINDOW, Sample, follow

LIMIT = 120
SWEEPS = st.lists(st.tuples(st.integers(1, STEP * 2), st.integers(0, 60)), min_size=1, max_size=40)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(0, 60000), SWEEPS)
def test_only_growth_within_the_window_counts_and_the_record_stays_small(old_total, sweeps):
    record = follow(None, {"symbol_error": old_total}, Sample(0, 0, {}, quiet=1))
    history = list(zip(accumulate(pause for pause, _ in sweeps), (grown for _, grown in sweeps), strict=True))
    for now, grown in history:
        total = old_total + sum(amount for at, amount in history if at <= now)
        record = follow(record, {"symbol_error": total}, Sample(now, now, {}, quiet=1))
        surely, at_most = (sum(n for at, n in history if now - span < at <= now) for span in (WINDOW, WINDOW + STEP))
        assert (grown > 0 and surely >= LIMIT) <= ("over" in record) <= (at_most >= LIMIT)
        assert len(record.get("growth", {}).get("symbol_error", ())) <= WINDOW // STEP + 1
