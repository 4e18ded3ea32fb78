"""What the controller sends along with the probe module."""

import base64
import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .core.errors import InputError
from .core.faults.settings import DetectionPolicy


def probe_arguments(policy: DetectionPolicy, cursor: dict[str, Any] | None) -> dict[str, Any]:
    return {
        "pynvml": packed_pynvml(),
        "root": policy.host_root,
        "deadline": policy.probe_deadline,
        "cursor": cursor,
        "peers": list(policy.peers),
        "checkpoint_dirs": list(policy.checkpoint_dirs),
    }


@cache
def packed_pynvml() -> str:
    """The controller's pynvml, so that hosts need no pip."""
    spec = find_spec("pynvml")
    if spec is None or spec.origin is None:
        raise InputError("The controller lacks NVIDIA's pynvml. Install it beside Ansible: pip install nvidia-ml-py")
    return base64.b64encode(zlib.compress(Path(spec.origin).read_bytes(), 1)).decode()
