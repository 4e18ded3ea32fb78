"""What the controller sends along with the probe module."""

import base64
import re
import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .core.errors import InputError
from .core.faults.settings import DetectionPolicy
from .pruning import prune

_GPU_PROBE = Path(__file__).parents[1] / "module_utils/probes/gpu.py"


def probe_arguments(
    policy: DetectionPolicy, cursor: dict[str, Any] | None = None, waivers: dict[str, Any] | None = None
) -> dict[str, Any]:
    return {
        "pynvml": packed_pynvml(),
        "root": policy.host_root,
        "deadline": policy.probe_deadline,
        "cursor": cursor,
        "peers": list(policy.peers),
        "checkpoint_dirs": list(policy.checkpoint_dirs),
        "daemons": list(policy.ignored_processes),
        "waivers": waivers,
    }


@cache
def packed_pynvml() -> str:
    """What the GPU probe names of the controller's pynvml, so that hosts need no pip."""
    spec = find_spec("pynvml")
    if spec is None or spec.origin is None:
        raise InputError("The controller lacks NVIDIA's pynvml. Install it beside Ansible: pip install nvidia-ml-py")
    used = set(re.findall(r"\w*nvml\w+", _GPU_PROBE.read_text("utf-8"), re.IGNORECASE))
    # pynvml makes its exception classes from whichever error codes it finds in itself.
    source = prune(Path(spec.origin).read_text("utf-8"), lambda name: name in used or name.startswith("NVML_ERROR_"))
    return base64.b64encode(zlib.compress(source.encode())).decode()
