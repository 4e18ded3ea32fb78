"""Reading one variable from an inventory, as a playbook would see it."""

import warnings
from collections.abc import Sequence

from ansible import constants, context
from ansible.errors import AnsibleError
from ansible.inventory.manager import InventoryManager
from ansible.module_utils.common.collections import ImmutableDict
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import init_plugin_loader
from ansible.template import Templar
from ansible.vars.manager import VariableManager

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError


def store_setting(inventories: Sequence[str], extra_vars: Sequence[str]) -> str:
    sources = list(inventories) or [path for path in constants.DEFAULT_HOST_LIST if DataLoader().path_exists(path)]
    if not sources and not extra_vars:
        return ""
    # It is slow to import, and warns of Ansible's own use of its libraries.
    with warnings.catch_warnings(action="ignore"):
        from ansible.cli import CLI
    try:
        init_plugin_loader()
        context.CLIARGS = ImmutableDict(extra_vars=tuple(extra_vars))
        loader = DataLoader()
        CLI.setup_vault_secrets(loader, list(constants.DEFAULT_VAULT_IDENTITY_LIST), auto_prompt=False)
        inventory = InventoryManager(loader, sources)
        if not (hosts := inventory.get_hosts()):
            raise InputError(f"The inventory {', '.join(sources)} has no host. Name the store with --store.")
        variables = VariableManager(loader, inventory).get_vars(host=hosts[0])
        return str(Templar(loader, variables).template(variables.get("gpufleet_store", "")))
    except AnsibleError as error:
        raise InputError(f"Cannot read gpufleet_store from the inventory: {error.message}") from None
