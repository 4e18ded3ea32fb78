"""A person's orders, and who gives them. That is never a flag or a variable of their choosing."""

import grp
import os
import pwd
from collections.abc import Callable
from pathlib import Path

from .core.draft import Plan
from .core.orders import Orders, Person
from .core.records import Event, Records
from .store.store import Store

_NO_LOGIN = 2**32 - 1


def give_order(store: Store, person: Person, order: Callable[[Orders], None]) -> list[Event]:
    def carry_out(records: Records, now: float) -> Plan:
        order(orders := Orders(records, now, person))
        return orders.plan

    return store.change(carry_out).events


def current_person() -> Person:
    """The login, also through sudo."""
    uid = _login_uid() if os.getuid() == 0 else os.getuid()
    try:
        account = pwd.getpwuid(uid)
    except KeyError:
        return Person(f"uid {uid}")
    groups = (group for group in grp.getgrall() if account.pw_name in group.gr_mem or group.gr_gid == account.pw_gid)
    return Person(account.pw_name, frozenset(group.gr_name for group in groups))


def _login_uid() -> int:
    login = Path("/proc/self/loginuid")
    uid = int(login.read_text()) if login.exists() else _NO_LOGIN
    return 0 if uid == _NO_LOGIN else uid
