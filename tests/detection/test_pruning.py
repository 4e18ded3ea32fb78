"""The part of pynvml that hosts are sent."""

import base64
import re
import zlib
from pathlib import Path

import pynvml

from ansible_collections.gpufleet.repair.plugins.module_utils.probes import gpu
from ansible_collections.gpufleet.repair.plugins.plugin_utils.probing import packed_pynvml
from ansible_collections.gpufleet.repair.plugins.plugin_utils.pruning import prune

SOURCE = """\
import functools
LIMIT = 1
LIMIT = LIMIT + 1
UNUSED = 3
class Helper:
    size = LIMIT
@functools.cache
def wanted():
    return Helper.size
def unwanted():
    return UNUSED
"""


def test_a_definition_keeps_all_that_it_needs_and_no_more():
    names = {}
    exec(prune(SOURCE, "wanted".__eq__), names)
    assert (names["wanted"](), names["wanted"].cache_info().misses) == (2, 1)
    assert not {"UNUSED", "unwanted"} & set(names)


def test_hosts_get_each_call_of_the_probe_in_nvidias_own_words():
    sent = zlib.decompress(base64.b64decode(packed_pynvml())).decode()
    calls = set(re.findall(r'"(nvmlDeviceGet\w+)"', Path(gpu.__file__).read_text()))
    assert len(calls) > 20
    assert calls <= set(re.findall(r"(?m)^(?:def )?(\w+)", sent))
    assert set(sent.split("\n")) <= set(Path(pynvml.__file__).read_text().split("\n"))
