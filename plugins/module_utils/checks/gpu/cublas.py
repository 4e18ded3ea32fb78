"""cuBLAS, as far as the GEMM test uses it."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import suppress
from ctypes import POINTER, byref, c_float, c_int, c_uint64, c_void_p
from typing import Any

from ..outcome import UNUSABLE, NotRunError
from .device import Buffer, Device

LIBRARIES = ("libcublas.so.13", "libcublas.so.12", "libcublas.so.11", "/usr/local/cuda/lib64/libcublas.so")

CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF = 0, 2, 14
CUBLAS_OP_N, CUBLAS_OP_T = 0, 1
CUBLAS_COMPUTE_32F = 68
CUBLAS_GEMM_DEFAULT = -1

_MATRIX = (c_uint64, c_int, c_int)  # Its address, its type of number, and the length of a column.
_SCALE = POINTER(c_float)
_GEMM: tuple[Any, ...] = (c_void_p, *[c_int] * 5, _SCALE, *_MATRIX, *_MATRIX, _SCALE, *_MATRIX, c_int, c_int)


def installed(path: str | None) -> Iterator[ctypes.CDLL]:
    """The site's own copy, or else each that the host has, newest first."""
    for name in [path] if path else LIBRARIES:
        with suppress(OSError):
            yield ctypes.CDLL(name)


class Cublas:
    def __init__(self, gpu: Device, path: str | None) -> None:
        self._gpu, self._handle = gpu, c_void_p()
        gpu.call("cuCtxSynchronize")  # Makes the GPU's context current: cuBLAS binds to that one.
        problem = f"cuBLAS is not installed: {', '.join([path] if path else LIBRARIES)} cannot be loaded."
        for library in installed(path):
            library.cublasCreate_v2.argtypes = (POINTER(c_void_p),)
            status = library.cublasCreate_v2(byref(self._handle))
            if not status:
                self._gemm = library.cublasGemmEx
                self._gemm.argtypes = _GEMM
                return
            problem = f"cublasCreate returned status {status}: cuBLAS may be newer than the driver."
        raise NotRunError(problem, **{UNUSABLE: 1})

    def multiply(self, size: int, a: Buffer, b: Buffer, inputs: int, product: Buffer, output: int) -> None:
        """Queue the product of square matrices. Its entry (i, j) is column i of `a` times column j of `b`."""
        status = self._gemm(
            *(self._handle, CUBLAS_OP_T, CUBLAS_OP_N, size, size, size),
            *(byref(c_float(1)), a.address, inputs, size, b.address, inputs, size),
            *(byref(c_float(0)), product.address, output, size),
            *(CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
        )
        if status:
            self._gpu.call("cuCtxSynchronize")  # If the GPU is at fault, the driver says so.
            raise NotRunError(f"cublasGemmEx returned status {status}.")
