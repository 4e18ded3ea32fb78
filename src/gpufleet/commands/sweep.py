"""`gpufleet sweep`."""

import sys
from typing import Annotated

import typer
from rich.status import Status

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import RepairError
from gpufleet.overview import print_overview
from gpufleet.runner import Json
from gpufleet.sweeping import Sweep
from gpufleet.terminal import console, print_event, print_json

from .options import AnsibleArguments, AsJson, ExtraVars, Inventories, Limit, playbook_arguments


def sweep(
    more: AnsibleArguments = None,
    inventory: Inventories = None,
    limit: Limit = "",
    extra_vars: ExtraVars = None,
    check: Annotated[bool, typer.Option("--check", help="Change nothing, not even the store.")] = False,
    ask: Annotated[bool, typer.Option(help="On a terminal, put each request to you.")] = True,
    as_json: AsJson = False,
) -> None:
    """Run one pass: check the fleet, and move each faulty host as far as the policy allows.

    With the default policy it changes nothing on hosts or in the cluster, and says what it would do.
    """
    out = console(stderr=as_json)
    spinner = Status("Reading the inventory", console=out)

    def show_progress(done: int, total: int) -> None:
        spinner.update(f"Probed {done:,} of {total:,} hosts" if done < total else "Deciding and acting")

    def prompt(request: Json) -> None:
        from gpufleet.prompting import put_to_person  # It needs the store, which an unattended sweep does not.

        spinner.stop()
        put_to_person(out, request, this.store, inventory, extra_vars or ())
        spinner.start()

    attended = ask and not as_json and sys.stdin.isatty() and sys.stdout.isatty()
    this = Sweep(lambda event: print_event(out, event, host_width=8), prompt if attended else None, show_progress)
    with spinner:
        this.run([*playbook_arguments(inventory, limit, extra_vars, more), *(["--check"] if check else [])])

    hosts = list(this.hosts.values())
    if as_json:
        print_json(
            {
                "states": this.states,
                "hosts": hosts,
                "notices": this.notices,
                "events": this.events,
                "problems": this.problems,
            }
        )
    else:
        out.line(bool(this.events))
        print_overview(out, this.states.values(), [*hosts], this.notices)
    if this.problems:
        raise RepairError(
            "\n".join(["Some steps failed. They are in the store, and the next sweep goes on.", *this.problems])
        )
