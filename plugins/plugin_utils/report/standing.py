"""Where the whole fleet stands, small enough to hand to a workflow."""

from collections import Counter
from typing import Any

from ..core.records import Records
from ..core.states import State
from .history import present_hosts

LISTED = 50


def standing(records: Records) -> dict[str, Any]:
    """It holds no text from a host, a workload or a person, since AWX can be set to evaluate variables."""
    hosts, fleet = present_hosts(records), records.fleet
    states = Counter(host.state for host in hosts)
    requests = sorted(
        ((request, host.name) for host in hosts for request in host.open_requests), key=lambda pair: pair[0].opened_at
    )
    return {
        "hosts": len(hosts),
        "hosts_by_state": {str(state): states[state] for state in State},
        "hosts_not_fully_checked": sum(bool(host.unknown) for host in hosts),
        "open_requests": len(requests),
        "oldest_requests": [
            {"host": host, "action": str(request.action), "force": request.force} for request, host in requests[:LISTED]
        ],
        "open_reviews": len(fleet.reviews),
        "shared_incidents": len(fleet.shared),
        "breaker_open": fleet.breaker is not None,
        "paused": fleet.pause is not None,
    }
