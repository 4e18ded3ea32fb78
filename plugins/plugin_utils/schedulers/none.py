"""Hosts that no scheduler places work on: there is nothing to close, and no work to move."""

import time
from collections.abc import Collection, Mapping
from typing import NoReturn

from ..core.errors import SchedulerError
from ..core.work import NodeView, Workload
from .base import GpuNode


class NoScheduler:
    def survey(self, nodes: Collection[str]) -> dict[str, NodeView]:
        return dict.fromkeys(nodes, NodeView(at=time.time()))

    def gpu_nodes(self) -> list[GpuNode]:
        return []

    def block(self, reasons: Mapping[str, str]) -> dict[str, str]:
        return {}

    def unblock(self, node: str) -> None:
        pass

    def notify(self, node: str, workload: Workload, message: str) -> None:
        pass

    def replace(self, node: str, workload: Workload) -> None:
        _cannot("replace", node, workload)

    def request_checkpoint(self, node: str, workload: Workload, token: str) -> None:
        _cannot("checkpoint", node, workload)

    def evict(self, node: str, workload: Workload, force: bool = False, avoid: Collection[str] = ()) -> None:
        _cannot("evict", node, workload)

    def tidy(self, node: str) -> None:
        pass

    def set_admissions(self, paused: bool) -> None:
        pass


def _cannot(verb: str, node: str, workload: Workload) -> NoReturn:
    raise SchedulerError(f"Cannot {verb} {workload.name} on {node}: gpufleet_scheduler is none.")
