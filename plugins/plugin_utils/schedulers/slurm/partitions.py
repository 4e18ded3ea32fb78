"""Pause partitions, and resume only those that we paused.

A partition has no comment, so the record is a made-up account in its account list. It is written in the same
update as the state, and Slurm keeps or forgets the two together, so it cannot claim a later pause by someone else.
"""

from collections.abc import Collection

from ...core.errors import SchedulerError
from ...core.text import nearest
from .commands import Commands

MARK = "gpufleet-paused"


def pause(commands: Commands, names: Collection[str]) -> None:
    """DOWN lets jobs queue and run on, but starts none."""
    partitions = _read(commands)
    for name in names:
        if name in partitions and partitions[name]["State"] == "UP":
            setting, accounts = _accounts(partitions[name])
            _update(commands, name, "DOWN", setting, [*accounts, MARK])
    if unknown := [name for name in names if name not in partitions]:
        raise SchedulerError(
            f"gpufleet_low_priority_queues names {unknown[0]}, which is not a Slurm partition."
            + nearest(unknown[0], partitions)
        )


def resume(commands: Commands) -> None:
    for name, partition in _read(commands).items():
        setting, accounts = _accounts(partition)
        if MARK in accounts:
            state = "UP" if partition["State"] == "DOWN" else partition["State"]
            _update(commands, name, state, setting, [account for account in accounts if account != MARK])


def _read(commands: Commands) -> dict[str, dict[str, str]]:
    lines = commands.run("scontrol", "--all", "--oneliner", "show", "partition").splitlines()
    rows = (dict(word.partition("=")[::2] for word in line.split()) for line in lines)
    return {row["PartitionName"]: row for row in rows if "PartitionName" in row}


def _accounts(partition: dict[str, str]) -> tuple[str, list[str]]:
    """The account list that is in force. Slurm shows only that one."""
    setting = "DenyAccounts" if partition.get("AllowAccounts", "ALL") == "ALL" else "AllowAccounts"
    return setting, [account for account in partition.get(setting, "").split(",") if account]


def _update(commands: Commands, name: str, state: str, setting: str, accounts: list[str]) -> None:
    listed = ",".join(dict.fromkeys(accounts))
    commands.run("scontrol", "update", f"PartitionName={name}", f"State={state}", f"{setting}={listed}")
