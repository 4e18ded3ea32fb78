"""A host's line is split as Ansible splits it."""

import shlex

from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.ini_repeats import repeats

NAMES = st.sampled_from(["gpufleet_pool", "gpufleet_zone", "note", "my_gpufleet_pool"])
VALUES = st.sampled_from(
    ["a", "b", "'a'", '"b"', "''", "'x gpufleet_pool=c'", '"#d"', "e#f", '"g \\" gpufleet_zone=h i"']
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(NAMES, VALUES), max_size=5), st.sampled_from([" ", "\t", "  "]))
def test_a_repeat_is_found_just_where_a_value_is_lost(pairs, gap):
    line = gap.join(["host", *map("=".join, pairs)])
    ours = {tuple(word.split("=", 1)) for word in shlex.split(line, comments=True) if word.startswith("gpufleet_")}
    assert any(repeats(line, lambda host: [host])) == (len(dict(ours)) < len(ours))
