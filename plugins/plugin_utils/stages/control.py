"""Whether gpufleet itself depends on a host."""

import socket
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..core.policy import Policy
from ..store.location import Location

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def runs_control(facts: dict[str, Any], names: Iterable[str], policy: Policy) -> bool:
    """The controller shares its boot id, also from inside a container, or it may be the store's server."""
    if _BOOT_ID.exists() and _BOOT_ID.read_text().strip() == facts["boot_id"]:
        return True
    server = Location.parse(policy.store.get_secret_value()).url.host
    # A store on loopback is on the controller, which the boot id has ruled out.
    if not server or server in ("localhost", "127.0.0.1", "::1"):
        return False
    # Behind a pooler, a service or a floating address, the URL does not show which PostgreSQL is the store's.
    if "postgres" in facts["probes"].get("tenants", {}).get("servers", ()):
        return True
    known, addresses = {name.lower() for name in names if name}, _addresses(server)
    return server.lower() in known or any(addresses & _addresses(name) for name in known)


def _addresses(name: str) -> set[str]:
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(name, None)}
    except OSError:
        return set()
