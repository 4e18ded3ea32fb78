"""Resetting GPUs with nvidia-smi, and putting back whatever had to make way."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ..probes import files, nvidia, pci, tenants
from ..probes.files import Facts
from ..probes.runner import run_probes
from . import lock
from .process import ending, execute
from .tools.text import decode, shorten

RESTORE_SECONDS = 90
EXIT_STATUSES = {
    2: "it rejected an argument",
    3: "this GPU or virtual machine does not offer it",
    4: "it needs root",
    6: "there is no such GPU",
    8: "the GPU's power cable is not attached",
    9: "the NVIDIA driver is not loaded",
    10: "the driver has an interrupt problem with the GPU",
    12: "the NVML library is missing",
    13: "the NVML library is too old",
    14: "the GPU's infoROM is corrupted",
    15: "the GPU has fallen off the bus, which takes a reboot",
}
_RESET_WITH_PEERS = ("Pascal", "Volta", "Turing")
_FABRIC_MANAGER = "nv-fabricmanage"  # Linux cuts names short.
# The first lets go when persistence mode is turned off, and the second takes part in the reset.
_MAY_STAY = ("nvidia-persiste", _FABRIC_MANAGER)


class ResetError(Exception):
    pass


class _Gpu(NamedTuple):
    uuid: str
    minor: str
    architecture: str
    persistent: bool


class Reset:
    def __init__(self, root: Path, deadline: float) -> None:
        self.root, self.until = root, time.monotonic() + deadline
        self._variables = {"nvidia-smi": nvidia.environment(root)}
        self.attempted = False
        self.uuids: list[str] = []
        self.holders: list[Facts] = []
        self.unrestored: list[str] = []

    def run(self, uuids: list[str], boot_id: str, services: list[str], dry: bool) -> None:
        if files.boot_id(self.root) != boot_id:
            raise ResetError("The host has rebooted since this reset was decided.")
        if not uuids or not all(uuid.startswith("GPU-") and "," not in uuid for uuid in uuids):
            raise ResetError("Name each GPU by its UUID, which starts with GPU-.")
        for program in ["nvidia-smi", *["systemctl"] * bool(services)]:
            if not shutil.which(program, path=self._variables.get(program, {}).get("PATH")):
                raise ResetError(f"{program} is not on the PATH.")
        gpus = self._with_peers(self._describe("-i", ",".join(dict.fromkeys(uuids))))
        # Stopping a service could end a pod or a job, so those are looked for first.
        self._refuse_if_held(gpus, only_workloads=bool(services))
        if dry:
            return
        with lock.holding(self.root, lock.GPUS) as alone, ExitStack() as restoring:
            if not alone:
                raise ResetError("Tests or another reset are running on the host.")
            for service in services:
                restoring.enter_context(self._stopped(service))
            if services:  # Fabric Manager may be among them.
                gpus = self._with_peers(gpus)
            self._refuse_if_held(gpus, only_workloads=False)
            if persistent := [gpu.uuid for gpu in gpus if gpu.persistent]:
                restoring.callback(self._restore, "nvidia-smi", "-pm", "1", "-i", ",".join(persistent))
                # A sick GPU may refuse this and still take a reset.
                self._run("nvidia-smi", "-pm", "0", "-i", ",".join(persistent))
            self.attempted = True
            self._reset()

    def _reset(self) -> None:
        try:
            self._must("nvidia-smi", "--gpu-reset", "-i", ",".join(self.uuids))
        except ResetError as error:
            if files.optional(self.root / "sys/module/nvidia_drm/parameters/modeset") == "Y":
                raise ResetError(f"{error} The kernel module nvidia_drm holds every GPU while modeset is on.") from None
            raise

    def _describe(self, *selection: str) -> list[_Gpu]:
        output = self._must("nvidia-smi", "-q", "-x", *selection)
        try:
            report = ElementTree.fromstring(output[output.find("<?xml") : output.rfind(">") + 1])
        except ElementTree.ParseError as error:
            raise ResetError(f"nvidia-smi's report cannot be read: {error}.") from error
        tags = ("uuid", "minor_number", "product_architecture", "persistence_mode")
        rows = ([gpu.findtext(tag, "") for tag in tags] for gpu in report.findall("gpu"))
        gpus = [_Gpu(uuid, minor, architecture, mode == "Enabled") for uuid, minor, architecture, mode in rows]
        # Given no UUID, nvidia-smi would reset every GPU.
        if not gpus or not all(gpu.uuid.startswith("GPU-") for gpu in gpus):
            raise ResetError("nvidia-smi cannot identify the GPUs.")
        return gpus

    def _with_peers(self, gpus: list[_Gpu]) -> list[_Gpu]:
        """Before Ampere, GPUs that NVLink joins can only be reset together. So too on Ampere's unmanaged switches."""
        joined = [
            gpu
            for gpu in gpus
            if gpu.architecture in _RESET_WITH_PEERS or (gpu.architecture == "Ampere" and self._switches_unmanaged())
        ]
        if any("GB/s" in self._run("nvidia-smi", "nvlink", "-s", "-i", gpu.uuid)[1] for gpu in joined):
            gpus = self._describe()
        self.uuids = [gpu.uuid for gpu in gpus]
        return gpus

    def _switches_unmanaged(self) -> bool:
        names = {process["name"] for process in tenants.collect(self.root)["processes"]}
        return _FABRIC_MANAGER not in names and bool(pci.collect(self.root)["nvswitches"])

    def _refuse_if_held(self, gpus: list[_Gpu], only_workloads: bool) -> None:
        minors = {gpu.minor for gpu in gpus}
        unsure = not all(map(str.isdigit, minors))
        self.holders = [
            process
            for process in tenants.collect(self.root)["processes"]
            if (unsure or minors & set(map(str, process["minors"]))) and process["name"] not in _MAY_STAY
            if process["workload"] or not only_workloads
        ]
        if self.holders:
            names = ", ".join(f"{each['name']!r} (pid {each['pid']}, user {each['user']})" for each in self.holders)
            raise ResetError(f"The GPU is held by {shorten(names)}. End them, or add to gpufleet_gpu_services.")

    @contextmanager
    def _stopped(self, service: str) -> Iterator[None]:
        """A service that was not running is not started afterwards."""
        running = not self._run("systemctl", "is-active", "--quiet", "--", service)[0]
        try:
            if running:
                self._must("systemctl", "stop", "--", service)
            yield
        finally:
            if running:
                self._restore("systemctl", "start", "--", service)

    def _restore(self, *command: str) -> None:
        self.until = time.monotonic() + RESTORE_SECONDS  # Also when the deadline has passed.
        try:
            self._must(*command)
        except ResetError as error:
            self.unrestored.append(str(error))

    def _must(self, *command: str) -> str:
        status, output = self._run(*command)
        if status:
            meaning = f" ({EXIT_STATUSES[status]})" if command[0] == "nvidia-smi" and status in EXIT_STATUSES else ""
            raise ResetError(f"`{' '.join(command)}` {ending(status)}{meaning}: {shorten(output) or 'no output'}")
        return output

    def _run(self, *command: str) -> tuple[int, str]:
        def work() -> Facts:
            os.environ.update(self._variables.get(command[0], {}))
            status, output = execute(list(command))
            return {"exit": status, "output": decode(output)}

        if (seconds := self.until - time.monotonic()) <= 0:
            raise ResetError(f"The deadline passed before `{' '.join(command)}`.")
        answer = run_probes({command[0]: work}, self.root, seconds)[command[0]]
        if answer["status"] != "ok":
            raise ResetError(f"`{' '.join(command)}` did not finish: {answer['detail']}.")
        return answer["exit"], answer["output"]
