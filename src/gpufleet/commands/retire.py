"""`gpufleet retire`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core import errors
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.text import printable
from gpufleet.runner import Json, run_playbook
from gpufleet.terminal import print_json

from .options import AnsibleArguments, AsJson, ExtraVars, Host, Inventories, Reason, playbook_arguments


def retire(
    host: Host,
    reason: Reason,
    more: AnsibleArguments = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="The folder for the bundle.")] = None,
    inventory: Inventories = None,
    extra_vars: ExtraVars = None,
    as_json: AsJson = False,
) -> None:
    """Take a host out for RMA: close its node, and pack its serials, faults, repairs and logs for the vendor.

    Its work carries on. When the host is mended or replaced, `gpufleet serviced` starts its way back.
    """
    inputs = {"retire_host": host, "retire_reason": reason, "retire_folder": str(output.absolute()) if output else ""}
    as_text = json.dumps({name: {"__ansible_unsafe": text} for name, text in inputs.items()})
    results: dict[str, Json] = {}
    problems = run_playbook(
        "retire",
        playbook_arguments(inventory, "", [*(extra_vars or ()), as_text], more),
        lambda action, _host, result: results.update({action: result}),
    )
    if refusal := results.get("retire", {}).get("error"):
        raise getattr(errors, refusal, errors.RepairError)(results["retire"]["msg"])
    packed = results.get("rma_bundle", {})
    if "bundle" not in packed:
        raise errors.RepairError(" ".join([*problems, "No bundle was written. Run the command again to finish."]))
    if as_json:
        print_json({"host": host, **{key: packed[key] for key in ("bundle", "closed", "work", "gap")}})
    else:
        lines = [
            f"{host} is retired. The bundle for the vendor is {packed['bundle']}",
            packed["gap"] and f"It has no logs from today: {packed['gap']}",
            packed["work"] and f"Still running there: {', '.join(packed['work'])}.",
            f"When it is back, run: gpufleet serviced {host}",
        ]
        print(printable("\n".join(filter(None, lines)), lines=True))
    if not packed["closed"]:
        raise errors.SchedulerError(f"The scheduler does not show {host} as closed. The next sweep tries again.")
