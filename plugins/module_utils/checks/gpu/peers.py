"""Checked copies between GPUs. Pairs take turns, so that each has the links to itself."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import permutations
from statistics import median

from ...probes.files import Facts
from ..outcome import ERROR, FAIL, PASS, NoPassError, Outcome, attempt
from .device import Buffer, Device
from .driver import Driver
from .single import copy_speed, random_pattern

LARGEST_COPY = 256 * 2**20

# By the addresses of the source and the destination.
Copies = dict[tuple[str, str], Outcome]


def copy_between_pairs(addresses: list[str]) -> Iterator[Facts]:
    """Yield each pair's outcome, after naming the pair `at_work`. CUDA must see these GPUs, in this order."""
    driver = Driver()
    with ExitStack() as stack:
        gpus, buffers = {}, {}
        for ordinal, address in enumerate(addresses):
            yield {"at_work": [address]}
            gpu = gpus[address] = stack.enter_context(closing(Device(driver, ordinal)))
            buffers[address] = stack.enter_context(gpu.allocate(min(LARGEST_COPY, gpu.memory()[0] // 8)))
        for one, other in permutations(addresses, 2):
            if not driver.get("cuDeviceCanAccessPeer", gpus[one].handle, gpus[other].handle):
                continue
            yield {"at_work": [one, other]}
            outcome = _copy(gpus[one], buffers[one], gpus[other], buffers[other], f"The copy from {one} to {other}")
            yield {f"{one}>{other}": vars(outcome)}
        yield {"at_work": []}


def _copy(sender: Device, source: Buffer, receiver: Device, copy: Buffer, what: str) -> Outcome:
    def checked() -> Outcome:
        size, pattern = min(source.size, copy.size), random_pattern()
        sender.fill(source, pattern)
        receiver.fill(copy, pattern.inverse())
        places = (copy.address, receiver.context, source.address, sender.context)
        with _access(sender, receiver), _access(receiver, sender):
            speed = copy_speed(sender, size, "cuMemcpyPeerAsync", *places)
        receiver.check(copy.part(0, size), pattern, f"{what} differs")
        return Outcome(PASS, "", {"GBps": speed})

    return attempt(checked)


@contextmanager
def _access(gpu: Device, peer: Device) -> Iterator[None]:
    """Only for one copy: without NVSwitches, a GPU may have no more than eight peers at once."""
    gpu.call("cuCtxEnablePeerAccess", peer.context, 0)
    try:
        yield
    finally:
        with suppress(NoPassError):
            gpu.call("cuCtxDisablePeerAccess", peer.context)


def copies_in(answer: Facts) -> Copies:
    pairs = ((key.partition(">"), value) for key, value in answer.items() if ">" in key)
    return {(one, other): Outcome(**value) for (one, _, other), value in pairs}


def conclude(address: str, addresses: list[str], copies: Copies) -> Outcome:
    """One GPU's outcome. A bad GPU spoils each of its pairs, so its partners are not blamed for those."""
    spoilt = {pair: outcome for pair, outcome in copies.items() if outcome.verdict == FAIL}
    suspects = [gpu for gpu in addresses if all(gpu in pair for pair in spoilt)] or addresses
    own = {pair: outcome for pair, outcome in copies.items() if address in pair}
    if address in suspects and (failed := [outcome for pair, outcome in spoilt.items() if address in pair]):
        return failed[0]
    if unfinished := [outcome for outcome in own.values() if outcome.verdict == ERROR]:
        return unfinished[0]

    others = len(addresses) - 1
    if not own and others > 2 and len(copies) == others * (others - 1):
        return Outcome(FAIL, "It has peer access to no GPU, though all the others reach each other.", {"peers": 0})
    if not own:
        return Outcome(PASS, "It has peer access to no other GPU, so nothing was copied.", {"peers": 0})
    sound = {pair: outcome.metrics["GBps"] for pair, outcome in own.items() if outcome.verdict == PASS}
    if not sound:
        return Outcome(ERROR, "Its only peer is faulty, so its own copies could not be checked.")
    peers, speed = len({frozenset(pair) for pair in sound}), median(sound.values())
    detail = f"Copies to and from {peers} of {others} other GPUs are right, at {speed:.0f} GB/s."
    return Outcome(PASS, detail, {"peers": peers, "peer_GBps": speed, "slowest_peer_GBps": min(sound.values())})
