"""Who is using which physical GPU."""

from ....module_utils.probes.daemons import is_daemon
from .exam import Exam
from .gpu_inventory import MINOR
from .model import Tenant


def find_tenants(exam: Exam) -> tuple[Tenant, ...] | None:
    probe = exam.answer("tenants")
    if probe is None:
        return None
    # A program opens every GPU that it can see. The driver knows which of them it really uses.
    computing: dict[int, list[str]] = {}
    sharing: dict[int, str] = {}
    for gpu in exam.probes.get("gpu", {}).get("gpus", ()):
        for process in gpu["processes"]:
            computing.setdefault(process["pid"], []).append(gpu["pci"])
            sharing[process["pid"]] = sharing.get(process["pid"]) or process.get("sharing", "")
    for pid in probe.get("ours", ()):
        computing.pop(pid, None)
    if not computing and not probe["processes"]:
        return ()

    addresses = {slot[MINOR]: address for address, slot in exam.baseline.get("gpu", {}).items()}
    tenants = []
    for process in probe["processes"]:
        gpus = computing.pop(process["pid"], None) or [addresses[n] for n in process["minors"] if n in addresses]
        if not is_daemon(process["name"], exam.policy.ignored_processes):
            pid, started, name, user = process["pid"], process["started"], process["name"], process["user"]
            tenants.append(Tenant(pid, started, name, user, tuple(gpus), process["workload"], sharing.get(pid, "")))
    # These started between the two probes, or run outside the process namespace that was probed.
    return (*tenants, *(Tenant(pid, 0, "unknown", gpus=tuple(gpus)) for pid, gpus in computing.items()))
