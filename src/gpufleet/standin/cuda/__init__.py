"""libcuda and cuBLAS for a stand-in host, whose interpreter imports this package as `standin_cuda`.

Every symbol is a C function pointer. Time passes only on the event timer.
Set faults with `StandinHost.set_gpu` and the keys of `gpu.DEFAULTS`, and take a library away with
`set_nvml(cuda=False)` or `set_nvml(cublas=False)`.
"""

from __future__ import annotations

import os
import time
from typing import Any

from .api import Cuda
from .gpu import CudaError
from .mig import add_mig_instances

__all__ = ["add_mig_instances", "load"]


class _Library:
    def __init__(self, cuda: Cuda) -> None:
        self._cuda = cuda

    def __getattr__(self, symbol: str) -> Any:
        method, cuda = getattr(self._cuda, symbol), self._cuda
        in_context = not symbol.startswith(("cuDevice", "cuGet", "cuCtxSetCurrent"))

        def call(*arguments: int) -> int:
            if in_context and cuda.gpu.error:  # As on a real GPU, a kernel's error outlasts the kernel.
                return cuda.gpu.error
            hangs = in_context and cuda.gpu.fault("cuda_hangs")
            if symbol == ("cuLaunchKernel" if hangs is True else hangs):
                time.sleep(3600)
            try:
                method(*arguments)
            except CudaError as error:
                return int(error.args[0])
            except Exception:  # ctypes would swallow it, and report success.
                return 999
            return 0

        setattr(self, symbol, method.prototype(call))
        return getattr(self, symbol)


_loaded: dict[int, Cuda] = {}


def load(name: str, folder: str, now: dict[str, Any]) -> _Library:
    """What `CDLL(name)` gives, for libcuda and for cuBLAS. In one process they share their GPUs."""
    if not (now["nvml"]["installed"] and now["nvml"]["cublas" if "cublas" in name else "cuda"]):
        raise OSError(f"{name}: cannot open shared object file: No such file or directory")
    gpus = [gpu for gpu in now["gpus"] if gpu["present"] and gpu["driver"] == "nvidia"]
    return _Library(_loaded.setdefault(os.getpid(), Cuda(folder, gpus)))
