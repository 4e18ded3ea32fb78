"""Reading the health of many BMCs at once, in bounded time."""

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from .core.bmc_settings import BmcPolicy
from .core.errors import ProviderError
from .core.evidence import BmcReading
from .core.records import Memory
from .providers.redfish import Bmc

AT_ONCE = 64
# No reading starts later than this. The hosts that are left are first in line at the next sweep.
LAST_START = 30


def read_bmcs(policies: Mapping[str, BmcPolicy], memories: Mapping[str, Memory]) -> dict[str, BmcReading]:
    last_start = time.monotonic() + LAST_START

    def read(host: str) -> BmcReading | None:
        identity = memories.get(host, Memory()).identity
        return read_bmc(policies[host], identity) if time.monotonic() < last_start else None

    with ThreadPoolExecutor(AT_ONCE) as pool:
        return {host: reading for host, reading in zip(policies, pool.map(read, policies), strict=True) if reading}


def read_bmc(policy: BmcPolicy, identity: Mapping[str, str]) -> BmcReading:
    """`identity` has the `serial` and `uuid` that the host reported."""
    at = time.time()
    try:
        bmc = Bmc(policy)
        # Another machine's health must not be taken for this one's.
        bmc.identify(identity.get("serial", ""), identity.get("uuid", ""))
        said = bmc.health()
    except ProviderError as error:
        return BmcReading(at, error=str(error))
    return BmcReading(at, said.power, said.health)
