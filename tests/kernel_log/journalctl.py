"""Answers as journalctl does, from the entries in the file that JOURNAL names."""

import json
import os
import sys
import time

options = dict(word.partition("=")[::2] for word in sys.argv[1:] if word.startswith("--"))
with open(os.environ["JOURNAL"]) as file:  # noqa: PTH123 (pathlib would double the start-up time)
    entries = [json.loads(line) for line in file]

if "--list-boots" in options:
    boots = list(dict.fromkeys(entry["_BOOT_ID"] for entry in entries))
    for number, boot in enumerate(boots, 1 - len(boots)):
        print(f"{number:3} {boot} Mon 2025-01-06 10:00:00 UTC Mon 2025-01-06 11:00:00 UTC")
    sys.exit()

matches = " ".join(word for word in sys.argv[1:] if not word.startswith("--"))
groups = [[tuple(match.split("=")) for match in group.split()] for group in matches.split(" + ")]
# Within a group every field must match, and a field that is named twice may have either value.
entries = [e for e in entries if any(all((field, e.get(field)) in group for field, _ in group) for group in groups)]
if "--reverse" in options:
    entries.reverse()
if "--cursor" in options:
    entries = [entry for entry in entries if entry["__CURSOR"] <= options["--cursor"]]
for number, entry in enumerate(entries):
    if str(number) == os.environ.get("JOURNAL_HANGS_AFTER"):
        sys.stdout.flush()
        time.sleep(60)
    print(json.dumps(entry) if options["--output"] == "json" else f"[    1.000000] host kernel: {entry['MESSAGE']}")
