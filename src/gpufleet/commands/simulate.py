"""`gpufleet simulate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import show_duration
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.figures import figures
from gpufleet.overview import print_overview
from gpufleet.simulation.engine import Simulation
from gpufleet.simulation.scenario import check, read_mapping, read_policy_file
from gpufleet.simulation.trace import replay
from gpufleet.terminal import columns, console, print_json, text

from .options import AsJson

_MOST_ACTIONS = 100


def simulate(
    files: Annotated[list[Path], typer.Argument(metavar="SCENARIO...", help="A scenario, or a policy with --trace.")],
    trace: Annotated[Path | None, typer.Option(help="A fault trace to replay under each file's policy.")] = None,
    policy: Annotated[
        Path | None, typer.Option(help="A file of gpufleet_* variables, in place of the scenario's.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Try a policy before it goes live, on the real decision core. Several files are compared side by side."""
    base = replay(trace) if trace else {}
    override = read_policy_file(policy) if policy else {}
    scenarios = {str(file): check({**base, **read_mapping(file), **override}, file) for file in files}
    results = {name: Simulation(scenario).run() for name, scenario in scenarios.items()}
    only = next(iter(results.values())) if len(results) == 1 else None
    if as_json:
        print_json(only or results)
        return
    if only and not trace:
        _print_course(only)
    table = Table("", box=None, pad_edge=False)
    for name in results:
        table.add_column(text(Path(name).stem), justify="right")
    for row in zip(*(figures(result["scorecard"]) for result in results.values()), strict=True):
        table.add_row(text(row[0][0], "dim"), *(text(value) for _, value in row))
    console().print(table)


def _print_course(result: Mapping[str, Any]) -> None:
    out = console()
    for action in result["actions"][:_MOST_ACTIONS]:
        columns(
            out, text(show_duration(action["at"]), "dim"), text(action["host"]), text(action["action"]), widths=[10, 10]
        )
    if more := len(result["actions"][_MOST_ACTIONS:]):
        out.print(f"And {more:,} more. --json lists them all.")
    out.line(bool(result["actions"]))
    print_overview(out, result["states"].values(), [], [])
    out.print(f"{result['capacity']}.\n")
