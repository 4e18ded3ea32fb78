"""The options that commands share."""

from typing import Annotated

import typer

Host = Annotated[str, typer.Argument(metavar="HOST", help="Its name in the inventory.")]
Inventories = Annotated[list[str] | None, typer.Option("-i", "--inventory", help="An inventory, as for Ansible.")]
Limit = Annotated[str, typer.Option("-l", "--limit", help="Only these hosts, as for Ansible.", show_default=False)]
ExtraVars = Annotated[list[str] | None, typer.Option("-e", "--extra-vars", help="A variable, as for Ansible.")]
AnsibleArguments = Annotated[
    list[str] | None, typer.Argument(metavar="[-- ARGUMENTS]", help="More for ansible-playbook, such as -- -b -f 50.")
]
StoreName = Annotated[
    str, typer.Option("--store", help="The store's file or URL, in place of the inventory's.", show_default=False)
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Reason = Annotated[str, typer.Option("-m", "--reason", help="Why, for the record.")]
Note = Annotated[str, typer.Option("-m", "--note", help="A note for the record.", show_default=False)]


def playbook_arguments(
    inventories: list[str] | None, limit: str, extra_vars: list[str] | None, more: list[str] | None
) -> list[str]:
    return [
        *(f"--inventory={inventory}" for inventory in inventories or ()),
        *([f"--limit={limit}"] if limit else []),
        *(f"--extra-vars={variable}" for variable in extra_vars or ()),
        *(more or ()),
    ]
