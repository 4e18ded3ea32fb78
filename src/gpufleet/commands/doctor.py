"""`gpufleet doctor`."""

from collections import Counter

import typer
from rich.status import Status

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import RepairError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.doctor.findings import Level, where
from gpufleet.runner import Json, run_playbook
from gpufleet.terminal import columns, console, print_json, text

from .options import AnsibleArguments, AsJson, ExtraVars, Inventories, Limit, playbook_arguments

_STYLES = {Level.OK: "green", Level.WARNING: "yellow", Level.PROBLEM: "bold red"}
_WIDTHS = (len("problem"), len("privileges"))


def doctor(
    more: AnsibleArguments = None,
    inventory: Inventories = None,
    limit: Limit = "",
    extra_vars: ExtraVars = None,
    as_json: AsJson = False,
) -> None:
    """Check that everything a repair needs is in place, and say how to fix what is not.

    It changes nothing. The exit status is 1 if there is a problem, and 0 if there are only warnings.
    """
    results: dict[str, Json] = {}
    with Status("Checking", console=console(stderr=True)):
        arguments = playbook_arguments(inventory, limit, extra_vars, more)
        problems = run_playbook("doctor", arguments, lambda action, _, result: results.update({action: result}))
    if "findings" not in (found := results.get("doctor", {})):
        raise RepairError(" ".join(["The checks did not finish.", *problems]))
    if as_json:
        print_json({"ready": found["ready"], "findings": found["findings"]})
    else:
        _print(found["findings"])
    raise typer.Exit(0 if found["ready"] else 1)


def _print(findings: list[Json]) -> None:
    out = console()
    for finding in findings:
        level, hosts = Level(finding["level"]), finding["hosts"]
        summary = text(finding["summary"]).append(text(where(hosts), "dim"))
        columns(out, text(level, _STYLES[level]), text(finding["check"], "bold"), summary, widths=_WIDTHS)
        if finding["fix"]:
            columns(out, text(""), text(""), text(f"To fix it: {finding['fix']}", "cyan"), widths=_WIDTHS)
    levels = Counter(finding["level"] for finding in findings)
    out.print(f"\nProblems: {levels[Level.PROBLEM]}. Warnings: {levels[Level.WARNING]}.")
