"""The part of the policy that says whom to tell."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated

import orjson
from pydantic import BeforeValidator, SecretStr

from .actions import Role
from .text import nearest
from .values import FLEET_WIDE, Settings, listify

DEFAULT, OWNER = "default", "owner:"
_AUDIENCES = (DEFAULT, *Role)
_URL = re.compile(r"\w+://")


def _urls(value: object) -> list[str]:
    entries = listify(value)
    urls = [url.rstrip(",") for entry in entries if isinstance(entry, str) for url in entry.split()]
    if not all(isinstance(entry, str) for entry in entries) or not all(map(_URL.match, urls)):
        raise ValueError("it holds something other than Apprise URLs such as slack://TOKEN/#channel")
    return list(dict.fromkeys(urls))


def _audience(key: object) -> str:
    name = str(key).strip()
    if name.lower().startswith(OWNER):
        return OWNER + name[len(OWNER) :].strip()
    if name.lower() not in _AUDIENCES:
        # The key is not quoted, since it may be a URL in the wrong place.
        raise ValueError(f"its keys are {', '.join(_AUDIENCES)} and {OWNER}NAME.{nearest(name, _AUDIENCES)}")
    return name.lower()


def _as_one_secret(value: object) -> object:
    """The routes become one secret, so that no error or record can quote a part of them."""
    if isinstance(value, SecretStr):
        return value
    given = value if isinstance(value, Mapping) else {DEFAULT: value}
    routes = {_audience(key): urls for key, entry in given.items() if (urls := _urls(entry))}
    if routes and DEFAULT not in routes:
        raise ValueError(f"it needs a {DEFAULT} entry, for the messages that no other entry takes")
    return orjson.dumps(routes, option=orjson.OPT_SORT_KEYS).decode() if routes else ""


class OperationsPolicy(Settings):
    notify: Annotated[SecretStr, BeforeValidator(_as_one_secret), FLEET_WIDE] = SecretStr("")
    """The Apprise URLs that get requests, pages and restorations. To route them, a mapping from `default`, an
    approver role or `owner:NAME` to URLs. Keep them in Ansible Vault."""

    @property
    def routes(self) -> dict[str, list[str]]:
        return dict(orjson.loads(self.notify.get_secret_value() or "{}"))


def urls_for(routes: Mapping[str, list[str]], audiences: Iterable[str]) -> list[str]:
    """Those of the first audience that has any."""
    return next(routes[audience] for audience in (*audiences, DEFAULT) if audience in routes)
