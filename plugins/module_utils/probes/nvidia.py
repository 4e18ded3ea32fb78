"""Where the NVIDIA driver's libraries and programs are."""

from __future__ import annotations

import ctypes
import glob
import os
from contextlib import suppress
from pathlib import Path

NVML = "libnvidia-ml.so.1"
CUDA = "libcuda.so.1"
# libcuda asks the loader for these by name when it compiles a kernel. Older drivers have only the last.
COMPILERS = ("libnvidia-gpucomp.so.*", "libnvidia-nvvm.so.4", "libnvidia-ptxjitcompiler.so.1")

# The GPU Operator and GKE keep the driver outside the loader's path and the PATH.
_ELSEWHERE = ("run/nvidia/driver/usr", "home/kubernetes/bin/nvidia")
_LIBRARY_FOLDERS = ("lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu", "lib64")


def _locate(root: Path) -> tuple[str, str]:
    """The driver's prefix under `root` and the path of its library folder, or empty texts."""
    places = ((top, f"{root}/{top}/{folder}") for top in ("usr", *_ELSEWHERE) for folder in _LIBRARY_FOLDERS)
    return next((place for place in places if os.path.exists(f"{place[1]}/{NVML}")), ("", ""))  # noqa: PTH110


def libraries(root: Path, *patterns: str) -> list[Path]:
    folder = _locate(root)[1]
    # Path.glob would list the whole folder even for a plain name.
    found = (glob.glob(f"{glob.escape(folder)}/{pattern}") for pattern in patterns if folder)  # noqa: PTH207
    return [Path(path) for paths in found for path in paths]


def preload(root: Path, *patterns: str) -> None:
    """Whoever then asks the loader for one of these by name is given the copy that is already loaded."""
    for path in libraries(root, *patterns):
        with suppress(OSError):
            ctypes.CDLL(str(path))


def environment(root: Path, *patterns: str) -> dict[str, str]:
    """The variables under which a program finds the driver's tools, NVML and these libraries. Mostly none."""
    top = _locate(root)[0]
    if top not in _ELSEWHERE:
        return {}
    # The GPU Operator's folder also holds another system's libc, so it cannot go on LD_LIBRARY_PATH.
    return {
        "PATH": f"{os.environ.get('PATH', os.defpath)}:{root / top / 'bin'}",
        "LD_PRELOAD": ":".join(map(str, libraries(root, NVML, *patterns))),
    }
