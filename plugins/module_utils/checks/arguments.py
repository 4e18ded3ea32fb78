"""The options of the modules that run tests."""

from __future__ import annotations

from typing import Any


def tool(program: str, **options: dict[str, Any]) -> dict[str, Any]:
    options["program"] = {"type": "str", "default": program}
    return {"type": "dict", "apply_defaults": True, "options": options}


def number(default: int | None = None) -> dict[str, Any]:
    return {"type": "int", "default": default}


def names(*default: str) -> dict[str, Any]:
    return {"type": "list", "elements": "str", "default": list(default)}


ARGUMENTS = {
    "tests": names("execution", "memory"),
    "optional": names(),
    "runs": number(1),
    "commands": {"type": "dict", "default": {}},
    "gpus": names(),
    "expected_gpus": number(0),
    "deadline": {"type": "float", "default": 1800},
    "root": {"type": "path", "default": "/"},
    "memory_passes": {**number(1), "no_log": False},
    "gemm_rounds": number(50),
    "cublas": {"type": "path"},
    "dcgm": tool("dcgmi", level={**number(2), "choices": [2, 3, 4]}),
    "nccl": tool("all_reduce_perf", size={"type": "str", "default": "16G"}, launcher=names()),
    "ib_write_bw": tool(
        "ib_write_bw",
        device=names(),
        server={"type": "str"},
        tcp_port=number(18515),
        seconds=number(10),
        gid_index=number(),
        cuda_device=number(),
    ),
    "nvbandwidth": tool("nvbandwidth"),
    "gpu_burn": tool("gpu_burn", seconds=number(120)),
    "fio": tool("fio", path={"type": "str"}, size={"type": "str", "default": "1G"}, seconds=number(30)),
}
