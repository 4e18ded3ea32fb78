"""`gpufleet judge`: the verdict on a test tool's saved output."""

import json
from typing import Annotated

import typer

from ansible_collections.gpufleet.repair.plugins.module_utils.checks import tools
from ansible_collections.gpufleet.repair.plugins.module_utils.checks.tools.text import LIMIT
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.text import nearest, printable
from gpufleet.files import read_whole

from .options import AsJson


def judge(
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="nccl, dcgm, ib_write_bw, nvbandwidth, gpu_burn or fio.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="What the tool printed. - is standard input.")],
    as_json: AsJson = False,
) -> None:
    """Give the verdict on a test tool's saved output: pass, fail, or error if the test did not finish."""
    name = tool.strip().lower().replace("-", "_")
    if name not in tools.READERS:
        raise InputError(
            f"There is no tool {tool!r}; there are {', '.join(tools.READERS)}.{nearest(name, tools.READERS)}"
        )
    outcome = tools.judge(name, read_whole(file, LIMIT))
    if as_json:
        print(json.dumps({"verdict": outcome.verdict, "metrics": outcome.metrics, "detail": outcome.detail}))
        return
    lines = [f"{outcome.verdict.upper()}  {outcome.detail}"]
    lines += [f"  {metric}: {_show(value)}" for metric, value in outcome.metrics.items()]
    print("\n".join(map(printable, lines)))


def _show(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {figure}" for name, figure in value.items())
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    return "not given" if value is None else str(value)
