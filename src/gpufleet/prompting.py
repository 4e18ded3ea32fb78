"""Putting a request to the person at the terminal, and recording the answer."""

from collections.abc import Sequence

from rich.console import Console
from rich.prompt import Prompt

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import RefusedError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.people import current_person, give_order

from .stores import find_store
from .terminal import Json, print_request, text


def put_to_person(
    out: Console, request: Json, location: str, inventories: Sequence[str] | None, extra_vars: Sequence[str]
) -> None:
    # The playbook names a PostgreSQL store without its credentials. Those are in the inventory.
    store = find_store("" if "://" in location else location, inventories, extra_vars)
    person, host, number = current_person(), request["host"], request["number"]
    yes = "force" if request["force"] else "yes"
    print_request(out, request)
    try:
        said = Prompt.ask("Approve?", console=out, choices=[yes, "no", "later"], default="later", case_sensitive=False)
        if said != "later":
            give_order(store, person, lambda orders: orders.answer(host, None, said == yes, "", yes == "force", number))
    except (RefusedError, EOFError) as error:
        out.print(text(error, "red"))
    give_order(store, person, lambda orders: orders.defer(host, number))
    out.line()
