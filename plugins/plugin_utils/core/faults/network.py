"""RDMA ports and peers."""

from .counters import COUNTERS, FLAPS
from .exam import Exam, Facts
from .model import Severity

# A port gets one fault.
_LIKELIEST_CAUSE_FIRST = (
    "rdma_link_flapping",
    "rdma_link_down",
    "rdma_no_subnet_manager",
    "rdma_link_errors",
    "rdma_link_slow",
    "rdma_retries",
)
# A failed switch can stall a connection to every other host.
_MOST_STUCK_PEERS = 8
_PORT_COUNTERS = [name for name, counter in COUNTERS.items() if counter.fault in _LIKELIEST_CAUSE_FIRST]


def examine_ports(exam: Exam) -> None:
    probe = exam.answer("rdma")
    if probe is None:
        return
    wanted = exam.policy.expected_rdma_ports
    named = wanted if isinstance(wanted, tuple) else ()
    # An unassigned virtual function is down by design, and an assigned one comes and goes with its pod.
    ports = {port["name"]: port for port in probe["ports"] if not port["virtual"] or port["name"] in named}
    known = {name: rate for name, rate in exam.old.get("rdma", {}).items() if name not in probe.get("bridges", ())}
    up = {name: port["rate"] for name, port in ports.items() if port["state"] == "ACTIVE"}
    best = known if up == known and wanted is None else _expected(exam, ports, up, known)
    exam.keep("rdma", best)

    found: dict[str, list[tuple[str, str]]] = {}
    floor = exam.policy.expected_rdma_rate
    for name, rate in best.items():
        if name not in up:
            found[name] = [_why_down(name, ports.get(name))]
        elif up[name] < (floor or rate):
            found[name] = [("rdma_link_slow", f"{name} runs at {up[name]:g} of {floor or rate:g} Gb/s.")]
    readings = {name: ports[name]["counters"] if name in up else _flaps(ports[name]) for name in best if name in ports}
    for name, fault, summary in exam.growing("rdma", readings, replaced=readings.keys() - known.keys()):
        found.setdefault(name, []).append((fault, summary))
    for name, faults in found.items():
        _report(exam, name, ports, *min(faults, key=lambda each: _LIKELIEST_CAUSE_FIRST.index(each[0])))


def _flaps(port: Facts) -> Facts:
    """The errors of a port that is down say nothing of its link, so they count as unread."""
    return {name: port["counters"].get(name, 0) if name in FLAPS else None for name in _PORT_COUNTERS}


def _expected(exam: Exam, ports: dict[str, Facts], up: dict[str, float], known: dict[str, float]) -> dict[str, float]:
    """The ports that should be up, each with the best rate that it has shown."""
    wanted = exam.policy.expected_rdma_ports
    if isinstance(wanted, tuple):
        names = list(wanted)
    elif wanted is None:
        gone = [name for name in known if name not in ports]
        # As many new names as lost ones: the adapters were renamed.
        renamed = len(up.keys() - known.keys()) >= len(gone)
        names = [name for name in known | up if not (renamed and name in gone)]
    elif len(up) >= wanted:
        names = list(up) if wanted else []
    else:
        names = list(known | up)
        # With no history, the ports that are down are the missing ones only if none of them is spare.
        if len(names) < wanted and len(known | ports) <= wanted:
            names = list(known | ports)
        if len(names) < wanted:
            exam.report("rdma_link_down", f"Only {len(up)} of {wanted} RDMA ports are up.", "rdma")
    return {name: max(known.get(name, 0), up.get(name, 0)) for name in names}


def _why_down(name: str, port: Facts | None) -> tuple[str, str]:
    if port is None:
        return "rdma_link_down", f"The RDMA port {name} is gone."
    if port["state"] in ("INIT", "ARMED") and port["physical"] == "LinkUp":
        return "rdma_no_subnet_manager", f"{name} has a link, and stays in {port['state']}."
    return "rdma_link_down", f"{name} is {port['state']} ({port['physical'] or 'no physical state'})."


def _report(exam: Exam, name: str, ports: dict[str, Facts], fault: str, summary: str) -> None:
    port, policy = ports.get(name, {}), exam.policy
    own = {"switch": policy.port_switches.get(name), "rail": policy.rails.get(name), "subnet": port.get("subnet")}
    domains = [f"{kind}:{value}" for kind, value in own.items() if value]
    details = {key: port[key] for key in ("guid", "firmware", "counters") if key in port}
    exam.report(fault, summary, "rdma", name, domains=domains, details=details)


def examine_peers(exam: Exam) -> None:
    probe = exam.answer("peers")
    if probe is None:
        return
    failed = {peer: why for peer, why in probe["peers"].items() if why}
    if len(failed) == len(probe["peers"]) > 1:
        exam.report("peers_cut_off", f"None of the host's {len(failed)} peers answers.", "peers", details=failed)
        return
    for peer, why in failed.items():
        exam.report("peer_unreachable", f"The peer {peer} does not answer: {why}.", "peers", peer)


def examine_connections(exam: Exam) -> None:
    """A peer whose pod was deleted looks the same, so this is a warning at most, whatever the policy makes of it."""
    probe = exam.answer("tenants")
    if probe is None:
        return
    stuck = {peer: process for process in probe["processes"] for peer in process.get("stuck_peers", ())}
    for peer in sorted(stuck.keys() - exam.policy.peers)[:_MOST_STUCK_PEERS]:
        severity, process = exam.policy.fault_class("peer_unreachable").severity, stuck[peer]
        summary = f"The peer {peer} has stopped answering a connection of {process['name']} (pid {process['pid']})."
        verdict = {"severity": Severity.WARNING if severity.quarantines else severity, "action": None}
        exam.report("peer_unreachable", summary, "tenants", peer, details={"workload": process["workload"]}, **verdict)
