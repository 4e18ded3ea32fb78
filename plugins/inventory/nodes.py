# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: nodes
short_description: The GPU nodes of a Kubernetes or Slurm cluster
author: gpufleet contributors (@gpufleet)
description:
  - Reads the GPU nodes from the scheduler, also those whose GPUs have all failed, so that no one keeps a host list.
  - Each host gets C(ansible_host), C(node_gpus), C(node_gpu_model), C(node_pools) and C(node_labels).
    It also gets the options that reach its scheduler, as C(gpufleet_*) variables.
  - Each node pool or partition becomes a group C(pool_NAME), which sets C(gpufleet_pool).
extends_documentation_fragment: [ansible.builtin.constructed]
options:
  plugin: {description: The name of this plugin., type: str, required: true, choices: [gpufleet.repair.nodes]}
  group: {description: The group that every node joins., type: str, default: gpu_nodes}
  scheduler: {description: "V(kubernetes), V(slurm) or V(command).", type: str, required: true}
  scheduler_timeout: {description: As C(gpufleet_scheduler_timeout)., type: raw}
  scheduler_command: {description: As C(gpufleet_scheduler_command)., type: raw}
  kubeconfig: {description: As C(gpufleet_kubeconfig). A relative path starts at this file's folder., type: str}
  kube_context: {description: As C(gpufleet_kube_context)., type: str}
  gpu_resources: {description: As C(gpufleet_gpu_resources)., type: raw}
  gpu_drivers: {description: As C(gpufleet_gpu_drivers)., type: raw}
  slurm_prefix: {description: As C(gpufleet_slurm_prefix)., type: raw}
  slurm_conf: {description: As C(gpufleet_slurm_conf)., type: str}
"""

EXAMPLES = r"""
plugin: gpufleet.repair.nodes
scheduler: kubernetes
kube_context: training
keyed_groups:
  - {key: node_gpu_model, prefix: model}
compose:
  gpufleet_automatic: "'example.com/pet' not in node_labels"
"""

# ruff: noqa: E402
import re
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Constructable

from ..plugin_utils.bulk import in_bulk
from ..plugin_utils.core.errors import InputError, RepairError
from ..plugin_utils.core.policy import PREFIX, read_policy
from ..plugin_utils.core.scheduler_settings import SchedulerPolicy
from ..plugin_utils.core.text import nearest
from ..plugin_utils.schedulers import connect
from ..plugin_utils.schedulers.base import GpuNode

# A node reports its own address, and the address becomes an argument of ssh.
_ADDRESS = re.compile(r"[\w:][\w.:-]*", re.ASCII)


class InventoryModule(BaseInventoryPlugin, Constructable):  # type: ignore[misc]
    NAME = "gpufleet.repair.nodes"

    def verify_file(self, path: str) -> bool:
        return super().verify_file(path) and path.endswith((".yml", ".yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        try:
            variables = self._scheduler_variables(Path(path))
            with in_bulk():
                nodes = connect(read_policy(variables)).gpu_nodes()
        except RepairError as error:
            raise AnsibleParserError(str(error)) from None
        if not nodes:
            raise AnsibleParserError(f"The scheduler {self.get_option('scheduler')} has no GPU nodes.")
        for node in nodes:
            self._add(node, variables)
            self._construct(node.name)

    def _scheduler_variables(self, path: Path) -> dict[str, Any]:
        given, known = self._read_config_data(str(path)), self.get_options()
        for name in given.keys() - known:
            raise InputError(f"{name} is not an option of {self.NAME}.{nearest(str(name), known)}")
        settings = {name: known[name] for name in SchedulerPolicy.model_fields if known.get(name) is not None}
        if settings.get("kubeconfig"):
            settings["kubeconfig"] = str(path.absolute().parent / Path(settings["kubeconfig"]).expanduser())
        return {PREFIX + name: value for name, value in settings.items()}

    def _add(self, node: GpuNode, variables: dict[str, Any]) -> None:
        self.inventory.add_host(node.name, self.inventory.add_group(self.get_option("group")))
        facts = {"gpus": node.gpus, "gpu_model": node.model, "pools": list(node.pools), "labels": node.labels}
        address = {"ansible_host": node.address} if _ADDRESS.fullmatch(node.address) else {}
        # Set on the host, since two clusters in one inventory may share a group.
        for name, value in {**variables, **address, **{f"node_{fact}": facts[fact] for fact in facts}}.items():
            self.inventory.set_variable(node.name, name, value)
        for pool in node.pools:
            group = self.inventory.add_group(re.sub(r"\W", "_", f"pool_{pool}"))
            self.inventory.set_variable(group, f"{PREFIX}pool", pool)
            self.inventory.add_child(group, node.name)

    def _construct(self, host: str) -> None:
        variables, strict = self.inventory.get_host(host).get_vars(), self.get_option("strict")
        self._set_composite_vars(self.get_option("compose"), variables, host, strict)
        self._add_host_to_composed_groups(self.get_option("groups"), variables, host, strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, host, strict)
