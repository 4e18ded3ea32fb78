"""An action plugin that is one stage of a pass."""

import gc
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.vars import load_extra_vars

from ..agenda import Agenda
from ..bulk import in_bulk
from ..core.draft import Plan
from ..core.errors import InputError, RepairError
from ..core.policy import Policy, check_variable_size, is_policy_variable, read_policy
from ..core.records import HostRecord
from ..core.steps import Task
from ..passed_over import require_whole_inventory
from ..passes import Pass
from ..spool import Spool, plain
from ..store.store import Store

Result = dict[str, Any]

_HOST_LISTS = ("ansible_play_hosts", "ansible_play_hosts_all", "ansible_play_batch")


class Stage(ActionBase):  # type: ignore[misc]
    OPTIONS: ClassVar[dict[str, Any]] = {}
    # A stage that acts is skipped in check mode, whatever the task says. The plan has shown what it would do.
    ACTS = True

    def perform(self) -> Result:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        # This is a fork of Ansible. Collecting what it inherited would copy all of that memory, and free none.
        gc.freeze()
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        self.host = str(self.variables["inventory_hostname"])
        self.check_mode = bool(self._task.check_mode or self.variables["ansible_check_mode"])
        self.options = self.validate_argument_spec(self.OPTIONS)[1]
        self._passes: list[Pass] = []
        if self.ACTS and self.check_mode:
            return {"skipped": True, "msg": "Check mode changes nothing."}
        try:
            with in_bulk():
                result = self.perform()
        except RepairError as error:
            result = {"failed": True, "msg": str(error), "error": type(error).__name__}
        finally:
            self.cleanup(force=True)
        events = [
            {
                "at": event.at,
                "host": event.host,
                "kind": event.kind,
                "summary": event.summary,
                "state": event.data.get("state"),
            }
            for one in self._passes
            for event in one.events
            if event.kind != "capacity"
        ]
        return {"changed": False, **result, **({"events": plain(events)} if events else {})}

    @cached_property
    def policy(self) -> Policy:
        return self._read_policy(self.host, self.variables)

    @cached_property
    def store(self) -> Store:
        return Store(self.policy.store.get_secret_value(), read_only=self.check_mode)

    @cached_property
    def spool(self) -> Spool:
        # Ansible makes this private folder for each run, and removes it afterwards.
        return Spool(Path(constants.DEFAULT_LOCAL_TMP) / "gpufleet")

    def policy_of(self, host: str) -> Policy:
        """Host variables alone would miss those of the play and the role."""
        if host == self.host:
            return self.policy
        manager = self._task.get_variable_manager()
        if (known := manager._inventory.get_host(host)) is None:
            raise InputError(f"{host} is not in this run's inventory.")
        # Left to itself, Ansible would list the whole fleet again for each host.
        variables = manager.get_vars(self._task.get_play(), known, self._task, _hosts=[host], _hosts_all=[host])
        return self._read_policy(host, variables | {name: self.variables[name] for name in _HOST_LISTS})

    def begin(self, hosts: Iterable[str]) -> Pass:
        given = self.policy.in_force()
        overrides = {name: given[name] for name in load_extra_vars(self._loader) if name in given}
        policies = {host: self.policy_of(host) for host in hosts}
        require_whole_inventory(self._task.get_variable_manager()._inventory, self._loader)
        self._passes.append(Pass(policies, self.check_mode, overrides, self._follow))
        return self._passes[-1]

    @cached_property
    def agenda(self) -> Agenda:
        return Agenda(constants.DEFAULT_LOCAL_TMP)

    def _follow(self, plan: Plan, hosts: Collection[str]) -> None:
        if not self.check_mode:
            self.agenda.follow(plan, hosts)

    def _read_policy(self, host: str, variables: Mapping[str, Any]) -> Policy:
        values = {name: variables[name] for name in variables if is_policy_variable(name)}
        # Most values are plain words, and templating each of them on each host is slow.
        for name in [name for name, value in values.items() if not isinstance(value, str | int) or "{" in str(value)]:
            try:
                check_variable_size(name, values[name])
                values[name] = self._templar.copy_with_new_env(available_variables=variables).template(values[name])
            except AnsibleError as error:
                raise InputError(f"{host}: {name} cannot be evaluated: {error.message}") from None
        return read_policy(plain(values), host)


class FleetStage(Stage):
    """Runs once, on the controller, for all the hosts of the play."""

    BYPASS_HOST_LOOP = True
    _requires_connection = False

    @property
    def hosts(self) -> list[str]:
        return [str(host) for host in self.variables["ansible_play_batch"]]

    def due(self, task: Task) -> dict[str, HostRecord]:
        records = self.store.hosts(self.hosts)
        return {host: record for host, record in records.items() if any(step.task is task for step in record.steps)}


def nothing_due(task: Task) -> Result:
    return {"skipped": True, "msg": f"The plan has no {task} step."}
