"""Reading one variable from an inventory, as a playbook would see it."""

import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from ansible import constants, context
from ansible.errors import AnsibleError
from ansible.inventory.manager import InventoryManager
from ansible.module_utils.common.collections import ImmutableDict
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import init_plugin_loader
from ansible.template import Templar
from ansible.vars.manager import VariableManager

from ansible_collections.gpufleet.repair import plugins
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.passed_over import require_whole_inventory


def store_setting(inventories: Sequence[str], extra_vars: Sequence[str]) -> str:
    sources = list(inventories) or [path for path in constants.DEFAULT_HOST_LIST if DataLoader().path_exists(path)]
    if not sources and not extra_vars:
        return ""
    # Ansible takes over the importing of collections, ours too, so it gets a process of its own.
    with ProcessPoolExecutor(1, get_context("fork")) as apart:
        setting, problem = apart.submit(_setting_or_problem, sources, tuple(extra_vars)).result()
    if problem:
        raise InputError(problem)
    return setting


def _setting_or_problem(sources: list[str], extra_vars: tuple[str, ...]) -> tuple[str, str]:
    try:
        return _read(sources, extra_vars), ""
    except AnsibleError as error:
        return "", f"Cannot read gpufleet_store from the inventory: {error.message}"
    except InputError as error:
        return "", str(error)


def _read(sources: list[str], extra_vars: tuple[str, ...]) -> str:
    # It is slow to import, and warns of Ansible's own use of its libraries.
    with warnings.catch_warnings(action="ignore"):
        from ansible.cli import CLI
    # Ansible can use an inventory plugin only from a collection that it has imported itself.
    for name in [name for name in sys.modules if name.startswith("ansible_collections")]:
        del sys.modules[name]
    init_plugin_loader([str(Path(plugins.__file__).parents[4])])
    context.CLIARGS = ImmutableDict(extra_vars=extra_vars)
    loader = DataLoader()
    CLI.setup_vault_secrets(loader, list(constants.DEFAULT_VAULT_IDENTITY_LIST), auto_prompt=False)
    inventory = InventoryManager(loader, sources)
    hosts = inventory.get_hosts()
    variables = VariableManager(loader, inventory).get_vars(host=hosts[0]) if hosts else {}
    require_whole_inventory(inventory, loader)
    if not hosts:
        raise InputError(f"The inventory {', '.join(sources)} has no host. Name the store with --store.")
    return str(Templar(loader, variables).template(variables.get("gpufleet_store", ""))).strip()
