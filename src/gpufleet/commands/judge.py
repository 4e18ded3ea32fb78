"""`gpufleet judge`: the verdict on a test tool's saved output."""

import json
from pathlib import Path
from typing import Annotated

import typer


def judge(
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="nccl, dcgm, ib_write_bw, nvbandwidth, gpu_burn or fio.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="What the tool printed. - is standard input.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Give the verdict on a test tool's saved output: pass, fail, or error if the test did not finish."""
    from ansible_collections.gpufleet.repair.plugins.module_utils.checks import tools
    from ansible_collections.gpufleet.repair.plugins.module_utils.checks.tools.text import LIMIT
    from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError

    name = tool.strip().lower().replace("-", "_")
    if name not in tools.READERS:
        from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import nearest

        raise InputError(
            f"There is no tool {tool!r}; there are {', '.join(tools.READERS)}.{nearest(name, tools.READERS)}"
        )
    try:
        with open(0, "rb", closefd=False) if file == "-" else Path(file).open("rb") as stream:
            output = stream.read(LIMIT + 1)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    if len(output) > LIMIT:
        raise InputError(f"{file} is over {LIMIT >> 20} MiB. Give the output of one run.")

    outcome = tools.judge(name, output)
    if as_json:
        print(json.dumps({"verdict": outcome.verdict, "metrics": outcome.metrics, "detail": outcome.detail}))
        return
    lines = [f"{outcome.verdict.upper()}  {outcome.detail}"]
    lines += [f"  {metric}: {_show(value)}" for metric, value in outcome.metrics.items()]
    for line in lines:
        print("".join(char if char.isprintable() else "?" for char in line))


def _show(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {figure}" for name, figure in value.items())
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    return "not given" if value is None else str(value)
