"""Local filesystems, NVMe drives and checkpoint folders."""

from .exam import Exam, Facts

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


def examine_disks(exam: Exam) -> None:
    probe = exam.answer("disks")
    if probe is None:
        return
    # Some systems mount their root read-only by design, so only a change is a fault.
    was_writable, writable = exam.old.get("disks", ()), []
    for disk in probe["filesystems"]:
        path = disk["path"]
        if disk["read_only"] and path not in was_writable:
            continue
        writable.append(path)
        if disk["read_only"] or disk["error"] == "EIO":
            what = "has turned read-only" if disk["read_only"] else "gives I/O errors"
            exam.report("disk_read_only", f"The filesystem {path} {what}.", "disks", path)
        elif (disk["used_percent"] or 0) >= exam.policy.disk_full_percent:
            exam.report("disk_full", f"The filesystem {path} is {disk['used_percent']:g}% full.", "disks", path)
    exam.keep("disks", writable)


def examine_drives(exam: Exam) -> None:
    probe = exam.answer("nvme")
    for drive in probe["drives"] if probe else ():
        name, bits = drive["name"], drive["critical_warning"]
        if drive["state"] == "dead":
            exam.report("nvme_failed", f"The NVMe controller {name} is dead.", "nvme", name)
        elif bits and (warnings := [text for bit, text in _NVME_WARNINGS.items() if bits & bit]):
            exam.report("nvme_failed", f"The NVMe drive {name} reports {' and '.join(warnings)}.", "nvme", name)


def examine_checkpoint(exam: Exam, folder: str) -> Facts:
    """Returns where the folder is mounted, and from which server, for the baseline."""
    name = f"checkpoint:{folder}"
    probe = exam.probes.get(name, {})
    was: Facts = exam.old.get("checkpoints", {}).get(folder, {})
    mount = {"path": probe["mount"], "server": probe["server"]} if "mount" in probe else was
    # Once a share is unmounted, writes succeed on the disk below it and are lost to other hosts.
    unmounted = bool(was) and mount["path"] == "/" != was["path"]
    mount = was if unmounted else mount

    if probe.get("status") == "hung":
        fault, what = "checkpoint_hung", f"hangs: {probe['detail']}"
    elif unmounted:
        fault, what = "checkpoint_failed", f"is no longer mounted at {was['path']}"
    elif error := probe.get("error"):
        fault = "disk_full" if error in ("ENOSPC", "EDQUOT") else "checkpoint_failed"
        what = _CHECKPOINT_ERRORS.get(error, f"gives the error {error}")
    else:
        if probe.get("written") is False:
            exam.unknown[name] = "nothing is written in check mode"
        return mount
    domains = [f"mount:{mount['server']}"] if mount.get("server") else []
    exam.report(fault, f"The checkpoint folder {folder} {what}.", name, folder, domains=domains)
    return mount
