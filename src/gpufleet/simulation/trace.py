"""A fault trace in the InfiniteHBD format, as a scenario."""

import json
import random
from collections import defaultdict, deque
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, FailFast, Field, TypeAdapter, ValidationError

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import DAY, HOUR, MINUTE
from gpufleet.files import read_whole

from .scenario import MAX_DAYS, MAX_HOSTS
from .yaml_file import MAX_BYTES

HOSTS = 400
LONGEST_JOB = DAY
# The trace does not say what cured a fault. One that was over this quickly is taken to have needed only a restart.
QUICK = 2 * HOUR

# The first phrase found in a fault's class and description says what a sweep would see.
_SEEN_AS: dict[str, dict[str, Any]] = {
    "double bit": {"xid": 48},
    "xid": {"xid": 119},
    "gpu pci link width": {"fault": "gpu_pcie_narrow"},
    "nvidia-smi": {"fault": "nvml_hang"},
    "p2p": {"fault": "nvlink_down"},
    "temperature": {"fault": "gpu_thermal"},
    "fan": {"fault": "gpu_thermal"},
    "power supply": {"fault": "gpu_power"},
    "gpu": {"xid": 79},
    "speed low": {"fault": "rdma_link_slow"},
    "cable": {"fault": "rdma_link_down"},
    "nic ": {"fault": "rdma_link_down"},
    "file system": {"fault": "disk_read_only"},
    "hardware": {"fault": "machine_check"},
    "": {"fault": "gpu_timeout"},
}


# A fault's end is matched with its start by these words.
_Words = Annotated[str, AfterValidator(lambda text: " ".join(text.lower().split()))]


class _Kind(BaseModel, frozen=True):
    Level: _Words
    Class: _Words
    Desc: _Words


class _Entry(BaseModel):
    node_id: _Words
    event_time: float = Field(ge=0, le=MAX_DAYS - 2)
    event_type: Literal["fault_start", "fault_end"]
    fault_type: _Kind


def replay(path: Path) -> dict[str, Any]:
    """Every host that fails is running a batch job with up to a day to go. The same file gives the same jobs."""
    entries = sorted(_read(path), key=lambda entry: entry.event_time)
    names = {node: f"node-{n}" for n, node in enumerate(dict.fromkeys(entry.node_id for entry in entries), 1)}
    chance, end = random.Random(0), entries[-1].event_time * DAY
    open_faults: dict[tuple[str, _Kind], deque[dict[str, Any]]] = defaultdict(deque)
    events: list[dict[str, Any]] = []
    for entry in entries:
        at, waiting = entry.event_time * DAY, open_faults[entry.node_id, entry.fault_type]
        if entry.event_type == "fault_start":
            start = {"at": at, "host": names[entry.node_id]}
            job = {"workload": "batch", "for": chance.uniform(0, LONGEST_JOB), "ran": chance.uniform(0, LONGEST_JOB)}
            waiting.append(fault := {**start, **_seen_as(entry.fault_type), "for": end - at})
            events += [{**start, **job}, fault]
        elif waiting:
            fault = waiting.popleft()
            fault["for"] = max(float(MINUTE), at - fault["at"])
            if fault["for"] <= QUICK or entry.fault_type.Level.startswith("software"):
                fault["fixed_by"] = "reset_gpu"
    return {
        "fleet": {"hosts": max(HOSTS, len(names)), "migration": False},
        "times": {"answer": "1h", "burn_in": "4h"},
        "until": f"{end + DAY:.0f}s",
        "events": [{key: f"{v:.0f}s" if isinstance(v, float) else v for key, v in event.items()} for event in events],
    }


def _seen_as(kind: _Kind) -> dict[str, Any]:
    words = f"{kind.Level} {kind.Class} {kind.Desc}"
    return next(seen for phrase, seen in _SEEN_AS.items() if phrase in words)


def _read(path: Path) -> list[_Entry]:
    try:
        entries = TypeAdapter(Annotated[list[_Entry], FailFast()]).validate_python(
            json.loads(read_whole(path, MAX_BYTES))
        )
    except ValidationError as error:
        problem = error.errors()[0]
        where = " ".join(f"event {part + 1}" if isinstance(part, int) else part for part in problem["loc"])
        raise InputError(f"{path} is not a fault trace: {where or 'the file'}: {problem['msg']}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from None
    if not entries:
        raise InputError(f"{path} has no events.")
    if len({entry.node_id for entry in entries}) > MAX_HOSTS:
        raise InputError(f"{path} names over {MAX_HOSTS:,} hosts.")
    return entries
