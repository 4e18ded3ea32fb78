"""The gpufleet command. Only the subcommand that runs is imported, so each starts quickly."""

import gc
import sys
from importlib import import_module

import typer

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError, RefusedError, RepairError

FAILED, BAD_INPUT, REFUSED, NOT_FIT = 1, 2, 3, 4

# Each name's module under `commands`, and its line in the help.
COMMANDS = {
    "drill": ("drill", "Watch two incidents run their course on a stand-in fleet."),
    "sweep": ("sweep", "Check the fleet, and move each faulty host as far as the policy allows."),
    "watch": ("watch", "Sweep on an interval, and at once on a hint."),
    "status": ("status", "Show the hosts that need attention, and what each waits for."),
    "explain": ("explain", "Tell the story of a host, with its evidence."),
    "approve": ("answers", "Approve a host's open request."),
    "deny": ("answers", "Deny a host's open request."),
    "emergency": ("answers", "Repair a host now, accepting a loss that you name."),
    "close-review": ("answers", "Close the review that an emergency left open."),
    "quarantine": ("hosts", "Take a host out of service by hand."),
    "release": ("hosts", "Return a host to service without validation."),
    "serviced": ("hosts", "Say that the work on a host's hardware is done."),
    "forget": ("hosts", "Say that a host has left the fleet."),
    "silence": ("hosts", "Ignore one fault on one host for a time."),
    "pause": ("fleet", "Stop every evacuation, repair and restoration."),
    "resume": ("fleet", "End a pause."),
    "reset-breaker": ("fleet", "Close the circuit breaker."),
    "dismiss": ("fleet", "Rule out the dependency that a shared incident blames."),
    "preflight": ("testing", "Check hosts before a job gets them."),
    "burn-in": ("testing", "Start or follow a burn-in, and print its report."),
    "fabric": ("testing", "Test the RDMA network between idle hosts, and locate what is slow."),
    "retire": ("retire", "Take a host out for RMA, with a bundle for the vendor."),
    "report": ("report", "Print the scorecard, or write it as CSV, HTML or metrics."),
    "map": ("host_map", "Show hosts with their devices, dependencies, storage and owners."),
    "doctor": ("doctor", "Check that everything a repair needs is in place."),
    "prune": ("prune", "Delete old events and saved logs."),
    "simulate": ("simulate", "Try a policy on a scenario or a fault trace."),
    "triage": ("triage", "Explain a saved kernel log."),
    "judge": ("judge", "Give the verdict on a test tool's saved output."),
}


def _overview(
    version: bool = typer.Option(False, "--version", help="Print the version."),
) -> None:
    """Keep a GPU fleet healthy. New here? Run: gpufleet drill"""
    if version:
        print(import_module("importlib.metadata").version("gpufleet-repair"))


def build(chosen: str) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback(invoke_without_command=True)(_overview)
    for name, (module, line) in COMMANDS.items():
        function = module if name == "map" else name.replace("-", "_")
        command = getattr(import_module(f"gpufleet.commands.{module}"), function) if name == chosen else lambda: None
        app.command(name, short_help=line)(command)
    return app


def main() -> None:
    # Imports and records hold few cycles, and the default search for some is a third of a large report.
    gc.set_threshold(200_000, 100)
    try:
        build(sys.argv[1] if sys.argv[1:] else "")()
    except RepairError as error:
        from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.text import printable

        print(f"gpufleet: {printable(str(error), lines=True)}", file=sys.stderr)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else REFUSED if isinstance(error, RefusedError) else FAILED)
