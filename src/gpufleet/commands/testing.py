"""`gpufleet preflight`, `burn-in` and `fabric`."""

import json
from typing import Annotated

import typer

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import RepairError
from gpufleet.cli import NOT_FIT
from gpufleet.runner import Json, run_playbook
from gpufleet.terminal import columns, console, print_json, text

from .options import AnsibleArguments, AsJson, ExtraVars, Inventories, Limit, playbook_arguments


def preflight(
    more: AnsibleArguments = None,
    inventory: Inventories = None,
    limit: Limit = "",
    extra_vars: ExtraVars = None,
    as_json: AsJson = False,
) -> None:
    """Check hosts before a job gets them. A miss opens an incident, and the exit status is 4."""
    hosts: dict[str, Json] = {}

    def handle(action: str, host: str, result: Json) -> None:
        if action == "preflight":
            hosts[host] = {"fit": result.get("fit", False), "reason": result["msg"]}

    run_playbook("preflight", playbook_arguments(inventory, limit, extra_vars, more), handle)
    if as_json:
        print_json({"hosts": hosts})
    for name, host in () if as_json else sorted(hosts.items()):
        verdict = text("fit", "green") if host["fit"] else text("NOT FIT", "bold red")
        columns(console(), text(name), verdict, text(host["reason"]), widths=[max(map(len, hosts)), 7])
    if not all(host["fit"] for host in hosts.values()):
        raise typer.Exit(NOT_FIT)


def burn_in(
    batch: Annotated[str, typer.Argument(metavar="BATCH", help="A name for these hosts, such as rack-12.")],
    limit: Annotated[str, typer.Option("-l", "--limit", help="The hosts, as for Ansible.")],
    more: AnsibleArguments = None,
    inventory: Inventories = None,
    extra_vars: ExtraVars = None,
    as_json: AsJson = False,
) -> None:
    """Close hosts to work and test them for gpufleet_burn_in, detached. Run it again for the acceptance report."""
    variables = [*(extra_vars or ()), json.dumps({"burn_in_batch": {"__ansible_unsafe": batch}})]
    _run_and_report("burn_in", playbook_arguments(inventory, limit, variables, more), ("acceptance",), as_json)


def fabric(
    more: AnsibleArguments = None,
    inventory: Inventories = None,
    limit: Limit = "",
    extra_vars: ExtraVars = None,
    as_json: AsJson = False,
) -> None:
    """Test the RDMA network between idle hosts. A bad host gets an incident. Unless all is sound, it exits with 4."""
    arguments = playbook_arguments(inventory, limit, extra_vars, more)
    if not _run_and_report("fabric", arguments, ("fabric", "pair_up"), as_json).get("sound"):
        raise typer.Exit(NOT_FIT)


def _run_and_report(playbook: str, arguments: list[str], reporters: tuple[str, ...], as_json: bool) -> Json:
    report: Json = {}

    def handle(action: str, host: str, result: Json) -> None:
        report.update(result.get("report", {}) if action in reporters else {})

    problems = run_playbook(playbook, arguments, handle)
    if report and as_json:
        print_json(report)
    elif report:
        console().print(text("\n".join(report["lines"])))
    if problems:
        raise RepairError("\n".join(problems))
    return report
