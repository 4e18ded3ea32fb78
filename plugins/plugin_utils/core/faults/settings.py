"""The part of the policy that says what to look at, and what counts as a fault."""

import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import PurePosixPath
from typing import Annotated, Any
from urllib.parse import urlsplit

import jmespath
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    PositiveInt,
    ValidationInfo,
    field_validator,
)

from ..text import nearest
from ..values import AnyCase, Duration, Names, OneOrMore, Settings, as_list, typed
from . import rule_fields
from .catalogue import CATALOGUE
from .counters import COUNTERS
from .kernel import Override
from .model import FaultClass, Scope, Severity

_SITE_FAULT = FaultClass("A site's own detector reports a fault.", Severity.WARNING, Scope.HOST)
_DEPENDENCIES = ("switch", "rail", "subnet", "rack", "mount", "change")


def fault_name(text: str) -> str:
    """A fault's name as the catalogue writes them, whether it came from a file name, a label or the policy."""
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:63] or "site_fault"


def _port_name(text: str) -> str:
    match = re.fullmatch(r"([\w.-]+)(?:[/:](\d+))?", text.strip())
    if not match:
        raise ValueError("it is not an RDMA port; write one such as mlx5_0 or mlx5_0/1")
    return f"{match[1]}/{match[2] or 1}"


def _ports(value: object) -> int | tuple[str, ...] | None:
    if value is None:
        return None
    if str(value).strip().isdigit():
        return int(str(value))
    if not all(isinstance(name, str) for name in as_list(value)):
        raise ValueError("it must be a count, or a list of ports such as [mlx5_0, mlx5_1/2]")
    return tuple(_port_name(name) for name in as_list(value))


def _absolute(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError("it must be an absolute path")
    return str(PurePosixPath(path))


def _peer(text: str) -> str:
    address = urlsplit(f"//{text.strip()}")
    if not address.hostname or address.path or address.port == 0 or " " in address.netloc:
        raise ValueError("it is not an address; write host, host:port or [IPv6 address]:port")
    return address.netloc


def _expression(text: str) -> str:
    try:
        parsed = jmespath.compile(text).parsed
    except ValueError as error:
        raise ValueError(f"it is not JMESPath: {str(error).splitlines()[0].rstrip(':')}") from None
    # Each of these is valid, and would never find anything.
    if re.search(r'([=!]=|(_with|contains)\([^(),]{1,200},)\s*"', text):
        raise ValueError("in JMESPath, double quotes name a field. Put text in single quotes")
    if not re.search(r"\b(probes|boot_id|uptime|hostname)\b|^[@*]", text):
        raise ValueError("it names nothing in the evidence. Start a path at the top, as in probes.gpu.driver")
    rule_fields.follow(parsed)
    return text


def _one_of(what: str, known: tuple[str, ...]) -> AfterValidator:
    def check(word: str) -> str:
        if word not in known:
            raise ValueError(f"it is not {what}.{nearest(word, known) or ' Choose from ' + ', '.join(known)}")
        return word

    return AfterValidator(check)


_Percent = Annotated[float, Field(gt=1, le=100), BeforeValidator(lambda share: str(share).removesuffix("%"))]
_Path = Annotated[str, AfterValidator(_absolute)]
_Port = Annotated[str, AfterValidator(_port_name)]
_FaultName = Annotated[str, AfterValidator(fault_name)]
_Xid = Annotated[PositiveInt, BeforeValidator(lambda code: re.sub(r"(?i)^xid[ _-]?", "", str(code).strip()))]


class FaultSetting(Override):
    """A site's own fault class, or its changes to a built-in one."""

    meaning: str | None = None
    """One sentence for people."""
    scope: Annotated[Scope | None, AnyCase] = None
    """`gpu`, `network`, `storage` or `host`."""
    persistence: Duration | None = None
    """How long it must last before it quarantines."""
    physical: bool | None = None
    """Software cannot cure it, so it never gets `reprovision`."""
    shared: Annotated[tuple[Annotated[str, AnyCase, _one_of("a dependency", _DEPENDENCIES)], ...], OneOrMore] | None = (
        None
    )
    """The kinds of dependency that can cause it on many hosts."""
    tests: Names | None = None
    """What validation must prove after it."""

    def over(self, base: FaultClass) -> FaultClass:
        given = {name: value for name, value in self if value is not None}
        given["severity"], given["action"] = self.verdict(base.severity, base.action)
        return replace(base, **given)


class DetectionPolicy(Settings):
    host_root: _Path = "/"
    """Where the host's /proc, /sys, /dev and other paths are, if Ansible logs in to a container on it."""
    probe_deadline: Duration = typed("20s")
    """How long a host's probes may take. One that is still running then is reported as hung. The NVIDIA driver
    gets up to 40s more to start."""
    expected_gpus: Annotated[int, Field(ge=0)] | None = None
    """How many physical GPUs the host has. Unset, it is the most that the host has shown."""
    expected_rdma_ports: Annotated[int | tuple[str, ...] | None, PlainValidator(_ports)] = None
    """The RDMA ports that must be up: a count, or names such as `mlx5_0/1`. Unset, it is those ever seen up."""
    expected_rdma_rate: Annotated[float, Field(gt=0)] | None = None
    """The rate of those ports, in Gb/s. Unset, it is the best that each has shown."""
    peers: Annotated[tuple[Annotated[str, AfterValidator(_peer)], ...], OneOrMore, Field(max_length=256)] = ()
    """Addresses that jobs use and the host must reach over TCP, each `host` (port 22) or `host:port`."""
    checkpoint_dirs: Annotated[tuple[_Path, ...], OneOrMore, Field(max_length=32)] = ()
    """Folders in which each sweep writes, syncs and reads back a temporary 64 KiB file."""
    disk_full_percent: _Percent = 98
    """The use of space or inodes at which a local filesystem counts as full."""
    counter_limits: dict[Annotated[str, AnyCase, _one_of("an error counter", tuple(COUNTERS))], PositiveInt] = {}  # noqa: RUF012
    """By error counter, the growth within an hour that is a fault, in place of the built-in limit."""
    counter_quiet: Duration = typed("30m")
    """How long a counter must stay below its limit before its fault clears."""
    ignored_processes: Names = (
        "nvidia-persistenced",
        "nv-fabricmanager",
        "nv-hostengine",
        "dcgm-exporter",
        "nvidia-device-plugin",
        "nvidia-gpu-device-plugin",
        "gpu-kubelet-plugin",
        "compute-domain-*",
        "nvidia-dra-plugin",
        "nvidia-mig-manager",
        "mps-control-daemon",
        "gpu-feature-discovery",
        "nvidia-cuda-mps-*",
        "nvidia-imex",
        "nvidia-powerd",
        "nvidia-gridd",
        "nvidia-topologyd",
        "nvidia-smi",
        "nvsm*",
        "gpud",
        "nvidia_gpu_exporter",
        "nvtop",
        "cadvisor",
        "kubelet",
        "slurmd",
    )
    """Daemons that hold a GPU open and are not work, by name or shell pattern. A list replaces this one."""
    switch: str = ""
    """The leaf switch that the host hangs on. Faults that share one are a single incident."""
    rack: str = ""
    """The host's rack, which stands for its power and cooling."""
    rails: dict[_Port, str] = {}  # noqa: RUF012
    """The rail of each RDMA port, such as `{mlx5_0: rail-0}`."""
    port_switches: dict[_Port, str] = {}  # noqa: RUF012
    """The switch of each RDMA port that is not on the host's own, as in a rail-optimised fabric."""
    rules: dict[_FaultName, Annotated[str, AfterValidator(_expression)]] = {}  # noqa: RUF012
    """By fault name, a JMESPath expression over the host's evidence. The fault holds while it finds something."""
    faults: dict[_FaultName, FaultSetting] = {}  # noqa: RUF012
    """By name, the site's own fault classes and its changes to built-in ones: `severity`, `action`, `persistence`,
    `meaning`, `scope`, `physical`, `shared` and `tests`."""
    xids: dict[_Xid, Override] = {}  # noqa: RUF012
    """By Xid, a `severity` and an `action` in place of the built-in ones, such as `{94: {action: reset_gpu}}`."""

    @field_validator("probe_deadline")
    @classmethod
    def _leaves_time_to_answer(cls, seconds: float) -> float:
        if not 1 <= seconds <= 600:
            raise ValueError("it must be from 1s to 10m")
        return seconds

    @field_validator("counter_limits", "rails", "port_switches", "rules", "faults", "xids", mode="before")
    @classmethod
    def _left_empty(cls, value: Any) -> Any:
        return {} if value is None else value

    @field_validator("faults")
    @classmethod
    def _no_near_namesakes(cls, faults: dict[str, FaultSetting], info: ValidationInfo) -> dict[str, FaultSetting]:
        """A misspelt or misplaced override would declare a new fault, and leave the one it was meant for as it was."""
        rules = info.data.get("rules", {}).keys()
        for name in [name for name, setting in faults.items() if name not in CATALOGUE and not setting.meaning]:
            close = get_close_matches(name, CATALOGUE, n=1, cutoff=0.9)
            if name not in rules:
                if xid := re.fullmatch(r"(?:xid_?)?(\d+)", name):
                    raise ValueError(f"an Xid is not a fault class. Put {xid[1]} under gpufleet_xids")
                close += get_close_matches(name, rules - faults.keys(), n=1, cutoff=0.8)
            if close:
                raise ValueError(f"{name} is not built in. Did you mean {close[0]}? If not, give it a meaning")
        return faults

    @field_validator("faults", "xids")
    @classmethod
    def _null_is_not_none(cls, overrides: dict[Any, Override]) -> dict[Any, Override]:
        for name, override in overrides.items():
            if "action" in override.model_fields_set and override.action is None:
                raise ValueError(f"the action of {name} is empty or null. To forbid its repair, write action: none")
        return overrides

    @property
    def domains(self) -> tuple[str, ...]:
        """The dependencies of the whole host."""
        return tuple(f"{kind}:{name}" for kind, name in (("switch", self.switch), ("rack", self.rack)) if name)

    def fault_class(self, name: str) -> FaultClass:
        """A site's fault that the policy does not describe alerts, and repairs nothing."""
        base = CATALOGUE.get(name, _SITE_FAULT)
        return self.faults[name].over(base) if name in self.faults else base

    def fault_names(self) -> list[str]:
        return list(dict.fromkeys([*CATALOGUE, *self.faults, *self.rules]))
