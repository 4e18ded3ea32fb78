"""The part of the policy that says how a host proves that it is healthy."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PositiveFloat

from .expectations import is_speed
from .repair_settings import EmptyIsMapping
from .scheduler_settings import Argv
from .text import nearest
from .values import HOUR, AnyCase, Duration, OneOrMore, Settings, Timeout, typed
from .work import WorkClass

# What a sweep proves without running anything, and the probes that must answer for it.
PASSIVE_TESTS = {
    "inventory": ("gpu", "pci"),
    "kernel_log": ("kernel_log",),
    "rdma": ("rdma",),
    "storage": ("disks", "nvme", "checkpoint"),
}
GPU_TESTS = ("execution", "memory", "bandwidth", "peer_to_peer", "gemm")
TOOLS = ("dcgm", "nccl", "nvbandwidth", "gpu_burn", "fio")
CROSS_HOST = "cross_host"
# The one test that is light enough for a host on which a job may land.
WHILE_OPEN = ("execution",)

SUITES: dict[str, tuple[str, ...]] = {
    "always": ("inventory", "kernel_log"),
    "repair": ("execution", "memory", "gemm"),
    "recurrence": ("bandwidth", "peer_to_peer"),
    "burn_in": GPU_TESTS,
    "preflight": ("execution", "gemm"),
    WorkClass.DISTRIBUTED: ("peer_to_peer", "rdma"),
    WorkClass.CHECKPOINTABLE: ("storage",),
}


def _speed(metric: str) -> str:
    if not is_speed(metric) or not metric.rpartition("_")[0].islower():
        raise ValueError("no test measures it. Write its name and unit exactly, as in gemm_TFLOPS or all_reduce_GBps")
    return metric


_Name = Annotated[str, AnyCase]
_Speed = Annotated[str, AfterValidator(_speed)]


def _fits_in_a_sweep(seconds: float) -> float:
    if seconds > 4 * HOUR:
        raise ValueError("it must be at most 4h, since a sweep waits for it. Longer tests belong in burn-in")
    return seconds


class ValidationPolicy(Settings):
    suites: Annotated[dict[_Name, Annotated[tuple[_Name, ...], OneOrMore]], EmptyIsMapping] = Field(default={})
    """Tests to add to a suite (`always`, `repair`, `recurrence`, `burn_in`, `preflight`), or for a fault
    class or a class of work, such as `{repair: [dcgm], rdma_link_down: [cross_host]}`."""
    test_commands: Annotated[dict[_Name, Argv], EmptyIsMapping] = Field(default={})
    """The site's own tests by name, for `gpufleet_suites`. Exit status 0 passes, 1 fails, and any other is an error."""
    test_options: Annotated[dict[str, Any], EmptyIsMapping] = Field(default={})
    """Options of the module `health_tests`, such as `{dcgm: {level: 3}}`."""
    test_runs: int = Field(default=3, ge=1, le=100)
    """How often the built-in GPU tests run in a validation, since an intermittent fault can pass once by luck."""
    test_suspects: bool = True
    """Whether an idle host runs `execution` once after a warning about a GPU. The test gives way to any job."""
    speed_floors: Annotated[dict[str, dict[_Speed, PositiveFloat]], EmptyIsMapping] = Field(default={})
    """In place of the rated figures, by a word of the GPU's model or `all`: `{H100: {gemm_TFLOPS: 600}}`."""
    validation_timeout: Annotated[Timeout, AfterValidator(_fits_in_a_sweep)] = typed("30m")
    """How long one run of tests may take, up to `4h`."""
    settle: Duration = typed("15m")
    """How long drivers and links get to come up after a repair, before a fault that remains fails it."""
    observation: Duration = typed("30m")
    """How long a tested host is watched before sign-off. It is up to four times as long after a grave, intermittent
    or repeated fault."""
    burn_in: Duration = typed("4h")
    """How long new, serviced or migrated hardware is tested. With `0s` its tests run as in any validation."""

    def suite(self, *names: str) -> list[str]:
        return [test for name in names for test in (*SUITES.get(name, ()), *self.suites.get(name, ()))]

    def test_arguments(self, tests: tuple[str, ...]) -> dict[str, Any]:
        """For the modules that run tests."""
        commands = {name: list(argv) for name, argv in self.test_commands.items()}
        optional = list(self.optional_tests)
        return {**self.test_options, "tests": list(tests), "commands": commands, "optional": optional}

    @property
    def optional_tests(self) -> tuple[str, ...]:
        """`gemm` runs where the host has cuBLAS. A site that names it requires it."""
        return () if any("gemm" in tests for tests in self.suites.values()) else ("gemm",)

    def check_suites(self, fault_tests: Mapping[str, tuple[str, ...]]) -> None:
        suites = (*SUITES, *WorkClass, *fault_tests)
        tests = (*PASSIVE_TESTS, *GPU_TESTS, *TOOLS, CROSS_HOST, *self.test_commands)
        for name in self.suites:
            if name not in suites:
                raise ValueError(f"gpufleet_suites names {name}, which is no suite or class.{nearest(name, suites)}")
        named = [test for listed in (*self.suites.values(), *fault_tests.values()) for test in listed]
        for test in named:
            if test not in tests:
                raise ValueError(f"{test} is neither a test nor in gpufleet_test_commands.{nearest(test, tests)}")
        for test in self.test_commands:
            if test not in named:
                raise ValueError(f"gpufleet_test_commands has {test}, which would never run. Add it to gpufleet_suites")
