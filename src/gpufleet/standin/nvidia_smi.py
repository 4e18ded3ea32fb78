"""A stand-in host's `nvidia-smi`, as far as a GPU reset uses it.

A reset clears the faults that are not lasting, and destroys the MIG instances.
`StandinHost.set_gpu` can set the keys of `DEFAULTS`. The state's `resets` lists the UUIDs of each reset.
"""

from __future__ import annotations

import argparse
import sys
import time
from typing import Any

from .facts import Facts
from .host import StandinHost

DEFAULTS: dict[str, Any] = {"architecture": "Hopper", "reset_status": 0, "reset_hangs": False}
_SURVIVES_A_RESET = (*DEFAULTS, "persistence", "model", "mig", "generation")
_NOT_FOUND, _NO_DRIVER, _LOST, _OTHER = 6, 9, 15, 255


class NvidiaSmi(StandinHost):
    def run(self, options: argparse.Namespace) -> int:
        now = self.state["now"]
        if not now["nvml"]["installed"] or now["nvml"]["errors"]:
            print("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.")
            return _NO_DRIVER
        present = {gpu["uuid"]: {**DEFAULTS, **gpu} for gpu in now["gpus"] if gpu["present"]}
        uuids = options.i.split(",") if options.i else list(present)
        if not present.keys() >= set(uuids):
            print("No devices were found")
            return _NOT_FOUND
        gpus = [present[uuid] for uuid in uuids]
        if any(gpu["lost"] for gpu in gpus):
            print("Unable to determine the device handle for GPU: GPU is lost.")
            return _LOST
        if options.gpu_reset:
            return self._reset(gpus, present, now)
        if options.pm:
            for gpu in gpus:
                self.set_gpu(gpu["minor"], persistence=options.pm == "1")
        elif options.command == "nvlink":
            print("\n".join(f"\t Link {link}: 25.781 GB/s" for gpu in gpus for link in range(gpu["nvlinks"])))
        else:
            print(f'<?xml version="1.0" ?>\n<nvidia_smi_log>{"".join(map(_describe, gpus))}</nvidia_smi_log>')
        return 0

    def _reset(self, gpus: list[Facts], present: Facts, hardware: Facts) -> int:
        processes = hardware["processes"]
        unmanaged = hardware["nvswitches"] and not any(each["name"] == "nv-fabricmanager" for each in processes)
        joined = ("Volta", "Ampere") if unmanaged else ("Volta",)
        held = {minor for process in processes if not process["name"].startswith("nv") for minor in process["gpus"]}
        for gpu in gpus:
            time.sleep(3600 * gpu["reset_hangs"])
            alone = gpu["architecture"] in joined and gpu["nvlinks"] and len(gpus) < len(present)
            if gpu["reset_status"] or gpu["persistence"] or gpu["minor"] in held or alone:
                print(f"The following GPUs could not be reset:\n  GPU 0000{gpu['pci']}.0")
                return int(gpu["reset_status"] or _OTHER)
        with self._editing() as state:
            state.setdefault("resets", []).append([gpu["uuid"] for gpu in gpus])
            for gpu in gpus:
                now, lasting, sound = (state[when]["gpus"][gpu["minor"]] for when in ("now", "next", "sound"))
                for key in [key for key in now if key not in _SURVIVES_A_RESET and now[key] != sound.get(key)]:
                    del now[key]
                    now.update({key: lasting[key]} if key in lasting else {})
                if now["mig"]:
                    now["mig_instances"] = 0
                print(f"GPU 0000{gpu['pci']}.0 was successfully reset.")
        return 0


def _describe(gpu: Facts) -> str:
    fields = {
        "product_architecture": gpu["architecture"],
        "persistence_mode": "Enabled" if gpu["persistence"] else "Disabled",
        "uuid": gpu["uuid"],
        "minor_number": gpu["minor"],
    }
    return f'<gpu id="0000{gpu["pci"]}.0">{"".join(f"<{tag}>{text}</{tag}>" for tag, text in fields.items())}</gpu>'


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="nvidia-smi")
    parser.add_argument("command", nargs="?", choices=["nvlink"])
    for flag in ("-q", "-x", "-s", "--gpu-reset"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("-i")
    parser.add_argument("-pm", choices=["0", "1"])
    sys.exit(NvidiaSmi(sys.argv[1]).run(parser.parse_args(sys.argv[2:])))
