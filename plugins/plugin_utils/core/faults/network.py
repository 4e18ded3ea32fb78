"""RDMA ports and peers."""

from .case import Case, Facts


def examine_ports(case: Case) -> None:
    probe = case.answer("rdma")
    if probe is None:
        return
    wanted = case.policy.expected_rdma_ports
    named = wanted if isinstance(wanted, tuple) else ()
    # An unassigned virtual function is down by design, and an assigned one comes and goes with its pod.
    ports = {port["name"]: port for port in probe["ports"] if not port["virtual"] or port["name"] in named}
    known: dict[str, float] = case.old.get("rdma", {})
    up = {name: port["rate"] for name, port in ports.items() if port["state"] == "ACTIVE"}
    best = known if up == known and wanted is None else _expected(case, ports, up, known)
    case.keep("rdma", best)

    floor = case.policy.expected_rdma_rate
    for name, rate in best.items():
        if name not in up:
            _report(case, name, ports, *_why_down(name, ports.get(name)))
        elif up[name] < (floor or rate):
            _report(case, name, ports, "rdma_link_slow", f"{name} runs at {up[name]:g} of {floor or rate:g} Gb/s.")
    readings = {name: ports[name]["counters"] for name in best if name in ports}
    for name, fault, summary in case.growing("rdma", readings, replaced=readings.keys() - known.keys()):
        # Going down raises a port's counters too.
        if name in up or fault == "rdma_link_flapping":
            _report(case, name, ports, fault, summary)


def _expected(case: Case, ports: dict[str, Facts], up: dict[str, float], known: dict[str, float]) -> dict[str, float]:
    """The ports that should be up, each with the best rate that it has shown."""
    wanted = case.policy.expected_rdma_ports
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
            case.report("rdma_link_down", f"Only {len(up)} of {wanted} RDMA ports are up.", "rdma")
    return {name: max(known.get(name, 0), up.get(name, 0)) for name in names}


def _why_down(name: str, port: Facts | None) -> tuple[str, str]:
    if port is None:
        return "rdma_link_down", f"The RDMA port {name} is gone."
    if port["state"] in ("INIT", "ARMED") and port["physical"] == "LinkUp":
        return "rdma_no_subnet_manager", f"{name} has a link, and stays in {port['state']}."
    return "rdma_link_down", f"{name} is {port['state']} ({port['physical'] or 'no physical state'})."


def _report(case: Case, name: str, ports: dict[str, Facts], fault: str, summary: str) -> None:
    port, policy = ports.get(name, {}), case.policy
    own = {"switch": policy.port_switches.get(name), "rail": policy.rails.get(name), "subnet": port.get("subnet")}
    domains = [f"{kind}:{value}" for kind, value in own.items() if value]
    details = {key: port[key] for key in ("guid", "firmware", "counters") if key in port}
    case.report(fault, summary, "rdma", name, domains=domains, details=details)


def examine_peers(case: Case) -> None:
    probe = case.answer("peers")
    if probe is None:
        return
    failed = {peer: why for peer, why in probe["peers"].items() if why}
    if len(failed) == len(probe["peers"]) > 1:
        case.report("peers_cut_off", f"None of the host's {len(failed)} peers answers.", "peers", details=failed)
        return
    for peer, why in failed.items():
        case.report("peer_unreachable", f"The peer {peer} does not answer: {why}.", "peers", peer)
