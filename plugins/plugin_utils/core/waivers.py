"""What people have released or silenced, for the pre-flight on the host, which cannot ask the store."""

from typing import Any

from .records import HostRecord, Memory


def for_the_probe(memory: Memory | None, record: HostRecord | None, now: float) -> dict[str, Any]:
    """Read the memory first: a later cursor could be past an event that the record does not have yet."""
    cursor = memory.baseline.get("kernel_log") if memory else None
    if record is None or not (record.silenced or (record.waived_in and record.waived_in == record.boot_id)):
        return {"cursor": cursor}
    # Every event before the cursor has been judged. If none is held against the host, all were dealt with.
    held = any(fault.probe == "kernel_log" and fault.confirmed for fault in record.faults.values())
    silenced = {name: until - now for name, until in record.silenced.items() if until > now}
    return {"cursor": cursor, "waivers": {"released": None if held else cursor, "silenced": silenced}}
