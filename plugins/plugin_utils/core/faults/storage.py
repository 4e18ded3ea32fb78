"""Local filesystems, NVMe drives and checkpoint folders."""

from .case import Case, Facts

# The bits of an NVMe drive's critical warning. Temperature is left out, since it passes by itself.
_NVME_WARNINGS = {0x1: "low spare capacity", 0x4: "degraded reliability", 0x8: "read-only media", 0x10: "failed backup"}
_CHECKPOINT_ERRORS = {
    "corrupt": "read back other data than was written",
    "ENOENT": "does not exist",
    "EROFS": "is read-only",
    "ESTALE": "has a stale file handle",
    "ENOSPC": "is out of space",
    "EDQUOT": "is over its quota",
}


def examine_disks(case: Case) -> None:
    probe = case.answer("disks")
    if probe is None:
        return
    # Some systems mount their root read-only by design, so only a change is a fault.
    was_writable, writable = case.old.get("disks", ()), []
    for disk in probe["filesystems"]:
        path = disk["path"]
        if disk["read_only"] and path not in was_writable:
            continue
        writable.append(path)
        if disk["read_only"] or disk["error"] == "EIO":
            what = "has turned read-only" if disk["read_only"] else "gives I/O errors"
            case.report("disk_read_only", f"The filesystem {path} {what}.", "disks", path)
        elif (disk["used_percent"] or 0) >= case.policy.disk_full_percent:
            case.report("disk_full", f"The filesystem {path} is {disk['used_percent']:g}% full.", "disks", path)
    case.keep("disks", writable)


def examine_drives(case: Case) -> None:
    probe = case.answer("nvme")
    for drive in probe["drives"] if probe else ():
        name, bits = drive["name"], drive["critical_warning"]
        if drive["state"] == "dead":
            case.report("nvme_failed", f"The NVMe controller {name} is dead.", "nvme", name)
        elif bits and (warnings := [text for bit, text in _NVME_WARNINGS.items() if bits & bit]):
            case.report("nvme_failed", f"The NVMe drive {name} reports {' and '.join(warnings)}.", "nvme", name)


def examine_checkpoint(case: Case, folder: str) -> None:
    name = f"checkpoint:{folder}"
    probe = case.probes.get(name)
    if probe is None:
        return
    # Where it was mounted, and from which server if any.
    was: Facts = case.old.get(name, {})
    mount = {"path": probe["mount"], "server": probe["source"] * probe["shared"]} if "mount" in probe else was
    # Once a share is unmounted, writes succeed on the disk below it and are lost to other hosts.
    unmounted = bool(was) and mount["path"] == "/" != was["path"]
    mount = was if unmounted else mount
    case.keep(name, mount)

    error = probe.get("error")
    if probe["status"] == "hung":
        fault, what = "checkpoint_hung", f"hangs: {probe['detail']}"
    elif unmounted:
        fault, what = "checkpoint_failed", f"is no longer mounted at {was['path']}"
    elif error:
        fault = "disk_full" if error in ("ENOSPC", "EDQUOT") else "checkpoint_failed"
        what = _CHECKPOINT_ERRORS.get(error, f"gives the error {error}")
    else:
        if probe["status"] == "ok" and not probe["written"]:
            case.unknown[name] = "nothing is written in check mode"
        return
    domains = [f"mount:{mount['server']}"] if mount.get("server") else []
    case.report(fault, f"The checkpoint folder {folder} {what}.", name, folder, domains=domains)
