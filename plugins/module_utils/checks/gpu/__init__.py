"""The built-in GPU tests. They need only the NVIDIA driver, and cuBLAS for `gemm`."""
