"""The CUDA driver API, as far as the tests use it."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from ...probes.nvidia import CUDA
from ..outcome import HardwareError, NotRunError

# Each is the oldest symbol with 64-bit sizes, so that old drivers have it too. Device pointers are c_uint64.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "cuGetErrorName": (c_int, POINTER(c_char_p)),
    "cuInit": (c_uint,),
    "cuDeviceGet": (POINTER(c_int), c_int),
    "cuDeviceGetAttribute": (POINTER(c_int), c_int, c_int),
    "cuDeviceCanAccessPeer": (POINTER(c_int), c_int, c_int),
    "cuDevicePrimaryCtxRetain": (POINTER(c_void_p), c_int),
    "cuDevicePrimaryCtxRelease_v2": (c_int,),
    "cuCtxSetCurrent": (c_void_p,),
    "cuCtxSynchronize": (),
    "cuCtxEnablePeerAccess": (c_void_p, c_uint),
    "cuCtxDisablePeerAccess": (c_void_p,),
    "cuModuleLoadData": (POINTER(c_void_p), c_char_p),
    "cuModuleGetFunction": (POINTER(c_void_p), c_void_p, c_char_p),
    "cuLaunchKernel": (c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), POINTER(c_void_p)),
    "cuMemGetInfo_v2": (POINTER(c_size_t), POINTER(c_size_t)),
    "cuMemAlloc_v2": (POINTER(c_uint64), c_size_t),
    "cuMemFree_v2": (c_uint64,),
    "cuMemAllocHost_v2": (POINTER(c_void_p), c_size_t),
    "cuMemFreeHost": (c_void_p,),
    "cuMemcpyHtoD_v2": (c_uint64, c_void_p, c_size_t),
    "cuMemcpyDtoH_v2": (c_void_p, c_uint64, c_size_t),
    "cuMemcpyHtoDAsync_v2": (c_uint64, c_void_p, c_size_t, c_void_p),
    "cuMemcpyDtoHAsync_v2": (c_void_p, c_uint64, c_size_t, c_void_p),
    "cuMemcpyDtoDAsync_v2": (c_uint64, c_uint64, c_size_t, c_void_p),
    "cuMemcpyPeerAsync": (c_uint64, c_void_p, c_uint64, c_void_p, c_size_t, c_void_p),
    "cuEventCreate": (POINTER(c_void_p), c_uint),
    "cuEventRecord": (c_void_p, c_void_p),
    "cuEventSynchronize": (c_void_p,),
    "cuEventElapsedTime": (POINTER(c_float), c_void_p, c_void_p),
}

CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16
CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75

# The kernels never change, so an illegal address or instruction is the GPU's doing, and no program's.
HARDWARE_ERRORS = (
    "CUDA_ERROR_CONTAINED",
    "CUDA_ERROR_ECC_UNCORRECTABLE",
    "CUDA_ERROR_HARDWARE_STACK_ERROR",
    "CUDA_ERROR_ILLEGAL_ADDRESS",
    "CUDA_ERROR_ILLEGAL_INSTRUCTION",
    "CUDA_ERROR_INVALID_ADDRESS_SPACE",
    "CUDA_ERROR_INVALID_PC",
    "CUDA_ERROR_LAUNCH_FAILED",
    "CUDA_ERROR_LAUNCH_TIMEOUT",
    "CUDA_ERROR_MISALIGNED_ADDRESS",
    "CUDA_ERROR_NVLINK_UNCORRECTABLE",
)
HINTS = {
    "CUDA_ERROR_DEVICE_UNAVAILABLE": "the GPU is busy, or its compute mode forbids this process",
    "CUDA_ERROR_JIT_COMPILER_NOT_FOUND": "the driver's libnvidia-ptxjitcompiler is not installed",
    "CUDA_ERROR_NO_DEVICE": "CUDA does not see this GPU",
    "CUDA_ERROR_OUT_OF_MEMORY": "the GPU has too little free memory",
    "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH": "the library and the loaded kernel module differ in version",
    "CUDA_ERROR_SYSTEM_NOT_READY": "Fabric Manager may not be running",
}


class Driver:
    """libcuda, initialised. Make one only in a process that may be killed: any call can hang."""

    def __init__(self) -> None:
        try:
            library = ctypes.CDLL(CUDA)
            self._functions = {name: getattr(library, name) for name in SIGNATURES}
        except (OSError, AttributeError) as error:
            raise NotRunError(f"The CUDA driver cannot be loaded: {error}.") from error
        for name, function in self._functions.items():
            function.argtypes = SIGNATURES[name]
        self.call("cuInit", 0)

    def call(self, name: str, *arguments: object) -> None:
        status = self._functions[name](*arguments)
        if not status:
            return
        text = c_char_p()
        self._functions["cuGetErrorName"](status, byref(text))
        error = (text.value or b"").decode() or f"error {status}"
        detail = f"{name} returned {error}" + (f": {HINTS[error]}." if error in HINTS else ".")
        raise HardwareError(detail) if error in HARDWARE_ERRORS else NotRunError(detail)

    def get(self, name: str, *arguments: object) -> Any:
        """Call a function that answers through its first parameter."""
        answer = SIGNATURES[name][0]._type_()
        self.call(name, byref(answer), *arguments)
        return answer.value
