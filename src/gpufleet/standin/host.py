"""A GPU host in a folder, for the real modules to run against."""

from __future__ import annotations

import errno
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .facts import DRIVER, Facts, healthy_gpu, healthy_machine, healthy_port, stable_uuid
from .machine import Machine

_GPU_EXTRAS = {"present": True, "lost": False, "driver": "nvidia", "nvlinks_asleep": False, "compute_mode": 0}
_XID_TEXTS = {
    13: "Graphics Exception: ESR 0x514730=0xc01000e",
    48: "An uncorrectable double bit error (DBE) has been detected on GPU in the framebuffer at partition 6",
    79: "GPU has fallen off the bus.",
    94: "Contained: SM (0x1). RST: No, D-RST: No",
    95: "Uncontained: LTC TAG (0x2,0x0). RST: Yes, D-RST: No",
    119: "Timeout after 6s of waiting for RPC response from GPU0 GSP!",
}


class StandinHost(Machine):
    """A change lasts until the next boot. With `lasting=True` it survives boots, until `mend`."""

    _on_boot = False

    @classmethod
    def create(
        cls,
        folder: Path | str,
        gpus: int = 8,
        ports: int = 2,
        switch: str = "",
        name: str = "",
        uptime: float = 86400,
        python: str = "",
    ) -> StandinHost:
        """`name` defaults to the folder's, and `python` to this interpreter without its virtual environment."""
        host = cls(folder)
        name = name or host.folder.name
        for path in ("bin", "site", "root/dev", "root/etc", "root/run", "root/proc", "root/var/log", "root/tmp"):
            (host.folder / path).mkdir(parents=True)
        hardware = _healthy(name, gpus, ports)
        state = {"name": name, "switch": switch, "boots": 0, "shutdown": "reboot", "sequence": 0, "next_pid": 4000}
        state.update(boot_id=stable_uuid(name, "boot", 0), booted_at=time.time() - uptime)
        state.update(now=hardware, next=hardware, sound=hardware)
        host._save(state, {})
        (host.root / "dev/kmsg").touch()
        host._install(python or str(Path(sys.executable).resolve()))
        host.log("Linux version 6.8.0-60", age=uptime + 60)
        return host

    @property
    def variables(self) -> dict[str, str]:
        """For the inventory."""
        variables = {"ansible_python_interpreter": str(self.python), "gpufleet_host_root": str(self.root)}
        return {**variables, "gpufleet_switch": switch} if (switch := self.state["switch"]) else variables

    @property
    def boots(self) -> int:
        """How often it has rebooted."""
        return int(self.state["boots"])

    @property
    def boot_id(self) -> str:
        return str(self.state["boot_id"])

    @property
    def uptime(self) -> float:
        return time.time() - float(self.state["booted_at"])

    def gpu(self, gpu: int = 0) -> Facts:
        return dict(self.state["now"]["gpus"][gpu])

    def shift_uptime(self, seconds: float) -> None:
        with self._editing() as state:
            state["booted_at"] -= seconds

    def log(self, line: str, age: float = 0, lasting: bool = False) -> None:
        """Write to the kernel's ring buffer, as of `age` seconds ago. A lasting line is logged again at each boot."""
        with self._editing() as state:
            if lasting or self._on_boot:
                state["next"]["log"].append(line)
            if not self._on_boot:
                self._append(state, line, age)

    def xid(self, code: int, gpu: int = 0, text: str = "", age: float = 0, lasting: bool = False) -> None:
        """Only the log line. `set_gpu(lost=True)` takes the GPU away as well."""
        text = text or _XID_TEXTS.get(code, "Ch 00000008")
        self.log(
            f"NVRM: Xid (PCI:{self.gpu(gpu)['pci']}): {code}, pid='<unknown>', name=<unknown>, {text}", age, lasting
        )

    def set_gpu(self, gpu: int = 0, lasting: bool = False, **values: Any) -> None:
        """Keys of a GPU's facts, and `lost`, `driver`, `nvlinks_asleep`, `compute_mode`.

        `errors` maps a call to its return code.
        """
        for hardware in self._changing(lasting):
            hardware["gpus"][gpu].update(values)

    def remove_gpu(self, gpu: int = 0, lasting: bool = False) -> None:
        self.set_gpu(gpu, lasting, present=False)

    def swap_gpu(self, gpu: int = 0) -> None:
        """Put a new, sound GPU in the slot, for good."""
        with self._editing() as state:
            old = state["now"]["gpus"][gpu]
            for hardware in (state["now"], state["next"], state["sound"]):
                hardware["gpus"][gpu] = {**healthy_gpu(old["uuid"], gpu), **_GPU_EXTRAS, "pci": old["pci"]}
                hardware["log"] = [line for line in hardware["log"] if old["pci"] not in line]

    def set_port(self, port: int = 0, lasting: bool = False, **values: Any) -> None:
        """Keys of a port's facts, `present`, and its adapter's `pci` address and `vpd` text."""
        if "state" in values:
            values.setdefault("physical", "Polling" if values["state"] == "DOWN" else "LinkUp")
        for hardware in self._changing(lasting):
            _assign(hardware["ports"][port], values)

    def set_nvml(self, lasting: bool = False, **values: Any) -> None:
        """`driver`, `installed`, `errors` by call, `missing` calls, `start_seconds`, or a call at which to `crash`.

        Calls are named without `nvml`, `DeviceGet` and the version: `InitWithFlags`, `RemappedRows`.
        """
        for hardware in self._changing(lasting):
            _assign(hardware["nvml"], values)

    def upgrade_driver(self, version: str) -> None:
        """Install a driver as a package manager does: NVML fails until a boot loads the new module."""
        self.set_nvml(library=version, errors={"InitWithFlags": 18})
        with self.on_boot():
            self.set_nvml(library=version, driver=version)

    def move_driver(self, prefix: str) -> None:
        """Put its libraries and nvidia-smi where neither the loader nor the PATH looks, as the GPU Operator does."""
        self.set_nvml(lasting=True, prefix=prefix)
        with self._editing() as state:
            state["sound"]["nvml"]["prefix"] = prefix
        (self.root / prefix / "bin").mkdir()
        (self.folder / "bin/nvidia-smi").rename(self.root / prefix / "bin/nvidia-smi")

    def hang_nvml(self, call: str = "InitWithFlags", unkillable: bool = False, lasting: bool = False) -> None:
        self.set_nvml(lasting, hang=call, unkillable=unkillable)

    def set_machine(self, lasting: bool = False, **values: str) -> None:
        """`kernel`, `bios`, `product`, `serial`, `uuid`, or the scheduler's `agent`: `kubelet` or `slurmd`."""
        for hardware in self._changing(lasting):
            _assign(hardware["machine"], values)

    def set_nvswitches(self, count: int, lasting: bool = False) -> None:
        for hardware in self._changing(lasting):
            hardware["nvswitches"] = count

    def set_nvme(self, state: str, name: str = "nvme0", lasting: bool = False) -> None:
        for hardware in self._changing(lasting):
            hardware["nvme"][name] = state

    def mount(self, path: str, lasting: bool = True, **values: Any) -> Path:
        """Add a mount, NFS by default, or change one's `source`, `kind`, `read_only` or `used_percent`."""
        for hardware in self._changing(lasting):
            share = {"source": f"nfs1:{path}", "kind": "nfs4", "read_only": False, "used_percent": 40}
            _assign(hardware["mounts"].setdefault(path, share), values)
        folder = self.root / path.lstrip("/")
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def unmount(self, path: str, lasting: bool = False) -> None:
        for hardware in self._changing(lasting):
            del hardware["mounts"][path]

    def hang_mount(self, path: str = "/mnt/checkpoints", lasting: bool = False) -> None:
        for hardware in self._changing(lasting):
            hardware["paths"][path] = "hang"

    def fail_path(self, path: str, code: int = errno.EACCES, lasting: bool = False) -> None:
        """Opening anything at or under the path fails, also for root."""
        for hardware in self._changing(lasting):
            hardware["paths"][path] = code

    def report(self, file: str, text: str | None = "", lasting: bool = False) -> None:
        """Write a site detector's file, or remove it with None."""
        for hardware in self._changing(lasting):
            hardware["reports"][file] = text
            if text is None:
                del hardware["reports"][file]

    def start_process(
        self,
        name: str = "python3",
        gpus: Sequence[int] = (0,),
        pod: str = "",
        job: str = "",
        uid: int = 0,
        mps: bool = False,
        computing: bool = True,
        unkillable: bool = False,
    ) -> int:
        """A process that holds GPUs, in a pod (by UID), a Slurm job or neither. Returns its pid."""
        cgroup = "/user.slice"
        if pod:
            cgroup = f"/kubepods.slice/kubepods-pod{pod.replace('-', '_')}.slice/cri-containerd-0.scope"
        elif job:
            cgroup = f"/system.slice/slurmstepd.scope/job_{job}/step_0/user/task_0"
        with self._editing() as state:
            pid = state["next_pid"] = int(state["next_pid"]) + 1
            process = {"pid": pid, "name": name, "gpus": list(gpus), "cgroup": cgroup, "uid": uid, "mps": mps}
            process.update(computing=computing, unkillable=unkillable, started=int(self.uptime * 100))
            state["now"]["processes"].append(process)
        return pid

    @contextmanager
    def on_boot(self) -> Iterator[None]:
        """Changes made inside this block show only from the next boot on."""
        self._on_boot = True
        try:
            yield
        finally:
            self._on_boot = False

    def mend(self) -> None:
        """Cure every hardware fault, lasting ones too. Processes, mounts, identity and the ring buffer stay."""
        with self._editing() as state:
            for when in ("now", "next"):
                kept = {key: state[when][key] for key in ("processes", "mounts", "machine")}
                state[when] = {**state["sound"], **kept}

    def reinstall(self) -> None:
        """A new operating system, with another machine id, from the next boot on."""
        with self._editing() as state:
            machine = state["next"]["machine"]
            machine["machine_id"] = stable_uuid(machine["machine_id"]).replace("-", "")

    def drop_reboots(self, drop: bool = True) -> None:
        """`shutdown` succeeds, and nothing happens."""
        with self._editing() as state:
            state["shutdown"] = "drop" if drop else "reboot"

    def refuse_reboots(self, refuse: bool = True) -> None:
        """`shutdown` fails."""
        with self._editing() as state:
            state["shutdown"] = "refuse" if refuse else "reboot"

    def _changing(self, lasting: bool) -> Iterator[Facts]:
        with self._editing() as state:
            if not self._on_boot:
                yield state["now"]
            if lasting or self._on_boot:
                yield state["next"]


def _healthy(name: str, gpus: int, ports: int) -> Facts:
    nvml = {"driver": DRIVER, "installed": gpus > 0, "errors": {}, "missing": [], "hang": "", "crash": ""}
    nvml.update(prefix="usr", start_seconds=0)
    return {
        "machine": healthy_machine(name),
        "gpus": [{**healthy_gpu(name, index), **_GPU_EXTRAS} for index in range(gpus)],
        "ports": [
            {**healthy_port(name, index), "present": True, "pci": f"0000:{0xE0 + index:02x}:00.0", "vpd": ""}
            for index in range(ports)
        ],
        "nvml": {**nvml, "library": DRIVER, "unkillable": False, "cuda": True, "cublas": True},
        "nvswitches": 0,
        "nvme": {"nvme0": "live"},
        "mounts": {"/": {"source": "/dev/nvme0n1p2", "kind": "ext4", "read_only": False, "used_percent": 40}},
        "paths": {},
        "reports": {},
        "processes": [],
        "log": [],
    }


def _assign(target: Facts, values: Facts) -> None:
    if unknown := values.keys() - target.keys():
        raise TypeError(f"no such setting: {', '.join(sorted(unknown))}; there are {', '.join(target)}")
    target.update(values)
