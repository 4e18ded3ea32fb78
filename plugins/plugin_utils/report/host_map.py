"""What a host is made of, what it depends on, and who works on it."""

from ..core.capacity import fit_for
from ..core.faults.model import Severity
from ..core.records import HostRecord, Memory
from .outlook import Json


def describe_host(record: HostRecord, memory: Memory) -> Json:
    """As of its last sweep. `processes` is None if the host could not tell."""
    faults = [fault for fault in record.faults.values() if fault.severity is not Severity.INFO]
    folders = memory.baseline.get("checkpoints", {})
    mounts = (f"mount:{mount['server']}" for mount in folders.values() if mount.get("server"))
    work = record.incident.work if record.incident else ()
    users = (tenant.user for tenant in memory.tenants or () if not tenant.workload)

    def faults_of(device: str) -> list[str]:
        return sorted({fault.name for fault in faults if fault.device == device})

    return {
        "host": record.name,
        "state": record.state,
        "swept_at": record.swept_at,
        "reachable": record.reached_at is not None and not record.silent,
        "unknown": record.unknown,
        "faults": sorted({fault.name for fault in faults}),
        "fit_for": fit_for(record),
        "pool": record.pool,
        "zone": record.zone,
        "model": record.model,
        "serial": memory.identity.get("serial", ""),
        "versions": memory.versions,
        "gpus": [
            {"pci": gpu.pci, "uuid": gpu.uuid, "serial": gpu.serial, "model": gpu.model, "faults": faults_of(gpu.pci)}
            for gpu in memory.gpus
        ],
        "ports": [
            {"name": name, "best_rate": rate, "faults": faults_of(name)}
            for name, rate in memory.baseline.get("rdma", {}).items()
        ],
        "dependencies": list(dict.fromkeys((*record.domains, *mounts))),
        "storage": [
            *(
                {"path": path, "use": "local", "server": "", "faults": faults_of(path)}
                for path in memory.baseline.get("disks", ())
            ),
            *(
                {"path": path, "use": "checkpoints", "server": mount.get("server") or "", "faults": faults_of(path)}
                for path, mount in folders.items()
            ),
        ],
        "reserved_gpus": record.used_gpus,
        "owners": sorted(filter(None, {*record.owners, *users})),
        "work": [{"name": w.name, "class": w.kind, "owner": w.owner, "gpus": w.gpus} for w in work],
        "processes": None
        if memory.tenants is None
        else [
            {"pid": t.pid, "name": t.name, "user": t.user, "gpus": list(t.gpus), "workload": t.workload}
            for t in memory.tenants
        ],
    }
