"""A host that is only a kernel log: a ring buffer, a journal and a clock."""

import json
import sys
import uuid
from pathlib import Path

from ansible_collections.gpufleet.repair.plugins.module_utils.probes import kernel_log
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.kernel import read_signals

HERE = Path(__file__).parent
SAMPLES = [json.loads(line) for line in (HERE / "samples.jsonl").read_text().splitlines()]
GPU, OTHER_GPU = "0000:2e:00", "0000:91:00"


def xid(code, text="pid=7, name=python3, Ch 00000010", pci=GPU):
    return f"NVRM: Xid (PCI:{pci}): {code}, {text}"


def recovery(value, pci=GPU):
    return xid(154, f"GPU recovery action changed from 0x0 (None) to {value:#x} (Some Action)", pci)


def sxid(code, text="Fatal, Link 22 LTSSM Fault Up"):
    return f"nvidia-nvswitch2: SXid (PCI:0000:c5:00.0): {code}, {text}"


class LogHost:
    def __init__(self, root, monkeypatch):
        self.root, self.stored, self.boots, self.entries = root, None, 0, 0
        self.ring, self.journal = root / "dev/kmsg", root / "journal"
        for folder in ("dev", "proc/sys/kernel/random", "bin"):
            (root / folder).mkdir(parents=True)
        self.journal.touch()
        self.install("journalctl", f'exec "{sys.executable}" -IS "{HERE}/journalctl.py" "$@"')
        monkeypatch.setenv("PATH", str(root / "bin"))
        monkeypatch.setenv("JOURNAL", str(self.journal))
        self.reboot()

    def install(self, name, script):
        path = self.root / "bin" / name
        path.write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
        path.chmod(0o755)

    def reboot(self):
        self.boots += 1
        self.boot_id, self.seq, self.usec = uuid.UUID(int=self.boots), 0, 0
        (self.root / "proc/sys/kernel/random/boot_id").write_text(f"{self.boot_id}\n")
        self.ring.write_text("")
        self.log("Linux version 6.8.0", after=0)

    def wait(self, seconds):
        self.usec += round(seconds * 1e6)
        (self.root / "proc/uptime").write_text(f"{self.usec / 1e6:.2f} 0.00\n")

    def log(self, *messages, after=1, facility=0, journal=True):
        self.wait(after)
        with self.ring.open("a") as ring:
            for message in messages:
                escaped = message.replace("\n", r"\x0a")
                ring.write(f"{facility * 8 + 4},{self.seq},{self.usec},-;{escaped}\n SUBSYSTEM=pci\n")
                self.seq += 1
                if journal:
                    self.record(message, SYSLOG_FACILITY=str(facility), _SOURCE_MONOTONIC_TIMESTAMP=str(self.usec))

    def record(self, message, **fields):
        self.entries += 1
        entry = {"__CURSOR": f"i={self.entries:09}", "__MONOTONIC_TIMESTAMP": str(self.usec)}
        entry |= {"_BOOT_ID": self.boot_id.hex, "_TRANSPORT": "kernel", "MESSAGE": message, **fields}
        with self.journal.open("a") as journal:
            journal.write(json.dumps(entry) + "\n")

    def overwrite_ring(self):
        self.ring.write_text("")
        self.log("eth0: link becomes ready")

    def collect(self, **options):
        return json.loads(json.dumps(kernel_log.collect(self.root, self.stored, **options)))

    def examine(self, facts, overrides=None):
        signals, self.stored = read_signals(facts, self.stored, overrides or {})
        return signals

    def sweep(self, *messages, overrides=None):
        self.log(*messages)
        return self.examine(self.collect(), overrides)
