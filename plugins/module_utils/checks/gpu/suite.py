"""Runs the built-in tests: on all GPUs at once, each in a process that can be abandoned."""

from __future__ import annotations

import ctypes
import os
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, Callable

from ...probes import nvidia
from ...probes.files import Facts, optional
from ...probes.runner import Stop, run_probes
from ..lock import holding
from ..outcome import ERROR, FAIL, PASS, NoPassError, Outcome, Result, attempt, result, worst
from . import cublas, driver, peers, single
from .device import Device
from .gemm import gemm
from .inventory import Gpu

EACH_GPU = ("execution", "memory", "bandwidth", "gemm")
TESTS = (*EACH_GPU, "peer_to_peer")

# Sound GPUs take seconds, so there is no need to wait for a distant deadline before calling it a hang.
HANG_SECONDS = 180
SECONDS_PER_REPEAT = 2
_REPEATS = {"memory": "memory_passes", "gemm": "gemm_rounds"}
# A GPU that hangs in its turn on the bus must not make the others look hung.
TURN_SECONDS = 20

Options = dict[str, Any]


def missing(test: str, options: Options) -> list[str]:
    """The libraries that the test needs and the host lacks."""
    lacking = []
    nvidia.preload(Path(options["root"]), nvidia.NVML, nvidia.CUDA)
    for name in (nvidia.NVML, nvidia.CUDA):
        try:
            ctypes.CDLL(name)
        except OSError:
            lacking.append(name)
    if test == "gemm" and not any(cublas.installed(options["cublas"])):
        lacking.append(options["cublas"] or "libcublas")
    return lacking


def run(tests: list[str], gpus: list[Gpu], options: Options, root: Path, until: float) -> list[Result]:
    results = []
    patience = min(HANG_SECONDS, until - time.monotonic())
    if each := [test for test in EACH_GPU if test in tests]:
        results += run_on_each(each, gpus, options, root, until - time.monotonic())
    if "peer_to_peer" in tests:
        seconds = min(HANG_SECONDS, until - time.monotonic())
        outcomes = _run_on_pairs(gpus, root, seconds, hang=FAIL if seconds > patience / 2 else ERROR)
        results += [result("peer_to_peer", gpu.pci, outcomes[gpu.pci]) for gpu in gpus]
    return results


def run_on_each(
    tests: list[str], gpus: list[Gpu], options: Options, root: Path, most_seconds: float, stop: Stop = None
) -> list[Result]:
    repeats = sum(options[name] for test, name in _REPEATS.items() if test in tests)
    seconds = max(0, min(HANG_SECONDS + SECONDS_PER_REPEAT * repeats, most_seconds))
    turn = partial(holding, root, "bus", min(TURN_SECONDS, seconds / 4))
    known: dict[str, Callable[[Device], Outcome]] = {
        "execution": single.execution,
        "memory": lambda gpu: single.memory(gpu, options["memory_passes"]),
        "bandwidth": lambda gpu: single.bandwidth(gpu, turn()),
        "gemm": lambda gpu: gemm(gpu, options["gemm_rounds"], options["cublas"]),
    }

    def work(gpu: Gpu, part: str) -> Iterator[Facts]:
        _stay_near(root, gpu.pci)
        _prepare_cuda(root, [part])
        try:
            device = Device(driver.Driver())
        except NoPassError as stop:
            yield dict.fromkeys(tests, vars(stop.outcome))
            return
        with closing(device):
            for test in tests:
                yield {test: vars(attempt(partial(known[test], device)))}

    answers = run_probes(
        {part: partial(work, gpu, part) for gpu in gpus for part in gpu.parts}, root, seconds, stop=stop
    )
    return [
        result(test, gpu.pci, _whole(gpu, [_outcome(test, tests, answers[part]) for part in gpu.parts]))
        for test in tests
        for gpu in gpus
    ]


def _outcome(test: str, tests: list[str], answer: Facts) -> Outcome:
    if test in answer:
        return Outcome(**answer[test])
    stopped_at = next(each for each in tests if each not in answer)
    if test != stopped_at:
        return Outcome(ERROR, f"It did not run, because {stopped_at} did not finish.")
    return _unfinished(answer, hang=FAIL)


def _unfinished(answer: Facts, hang: str) -> Outcome:
    if answer["status"] == "hung" and hang == FAIL:
        return Outcome(FAIL, f"The GPU hung: {answer['detail']}.")
    return Outcome(ERROR, f"The test did not finish: {answer['detail']}.")


def _whole(gpu: Gpu, parts: list[Outcome]) -> Outcome:
    """A MIG instance has a fraction of the GPU's speed, so its figures are dropped."""
    outcome = worst(parts)
    if gpu.mig and outcome.verdict == PASS:
        return Outcome(PASS, f"Each of its {len(parts)} MIG instances passed. Speeds are not measured under MIG.")
    return outcome


def _run_on_pairs(gpus: list[Gpu], root: Path, seconds: float, hang: str) -> dict[str, Outcome]:
    outcomes = {gpu.pci: Outcome(PASS, "MIG allows no peer access, so nothing was copied.") for gpu in gpus if gpu.mig}
    whole = [gpu for gpu in gpus if not gpu.mig]
    addresses = [gpu.pci for gpu in whole]
    if not whole:
        return outcomes

    def work() -> Iterator[Facts]:
        _prepare_cuda(root, [gpu.uuid for gpu in whole])
        try:
            yield from peers.copy_between_pairs(addresses)
        except NoPassError as stop:
            yield {"stop": vars(stop.outcome)}

    answer = run_probes({"peer_to_peer": work}, root, max(seconds, 0))["peer_to_peer"]
    at_work = answer.get("at_work", addresses)
    for address in addresses:
        if not at_work:
            outcomes[address] = peers.conclude(address, addresses, peers.copies_in(answer))
        elif address in at_work:
            outcomes[address] = Outcome(**answer["stop"]) if "stop" in answer else _unfinished(answer, hang)
        else:
            outcomes[address] = Outcome(ERROR, f"The test stopped at {' and '.join(at_work)}.")
    return outcomes


def _prepare_cuda(root: Path, uuids: list[str]) -> None:
    """In this process, CUDA is to find its libraries and see only these GPUs."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(uuids)
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # The cache of compiled kernels lives in $HOME, which may be a hung mount.
    nvidia.preload(root, *nvidia.COMPILERS, nvidia.CUDA)


def _stay_near(root: Path, pci: str) -> None:
    """Run on the GPU's own socket. Host memory on the other one is slower to copy."""
    spans = optional(root / f"sys/bus/pci/devices/{pci}.0/local_cpulist").split(",")
    with suppress(OSError, ValueError):  # Virtual machines do not say, and a cgroup may forbid those CPUs.
        bounds = [(int(span.partition("-")[0]), int(span.rpartition("-")[2])) for span in spans]
        os.sched_setaffinity(0, {cpu for first, last in bounds for cpu in range(first, last + 1)})
