"""What hosts, jobs, the scheduler and people saw: one file of JSON lines, which each of them appends to.

| Written by | `what` |
| a host | reboot, boot, reset, reset_done, module, logs |
| a job | started, ready, checkpointed, ended |
| the scheduler | closed, opened, stopped, completed, and at the end found and leftover |
| people | policy, tries, fault, submitted, cordoned, lifted, asked, approved, denied, serviced, and at the end told |
| the chaos | sweep, strike |
"""

import json
import shlex
import time


class Tail:
    def __init__(self, file):
        self._file, self._offset = file, 0

    def lines(self):
        """The whole lines that were added since the last call."""
        with self._file.open("rb") as stream:
            stream.seek(self._offset)
            whole = b"".join(stream.read().rpartition(b"\n")[:2])
        self._offset += len(whole)
        return whole.decode().splitlines()


class History:
    def __init__(self, file):
        file.touch()
        self.file, self._tail, self._entries = file, Tail(file), []

    def add(self, what, **details):
        with self.file.open("a") as stream:
            stream.write(json.dumps({"at": time.time(), "what": what, **details}) + "\n")

    def shell(self, what, **details):
        """A shell command that adds an entry. The shell expands variables in its details."""
        rest = json.dumps({"what": what, **details})[1:].replace('"', '\\"')
        return f'echo "{{\\"at\\": $(/usr/bin/date +%s.%N), {rest}" >>{shlex.quote(str(self.file))}'

    def entries(self):
        """In the order of writing. Only one thread may read."""
        self._entries += map(json.loads, self._tail.lines())
        return self._entries

    def find(self, *kinds, since=0, **details):
        recent = (entry for entry in self.entries() if entry["what"] in kinds and entry["at"] >= since)
        return [entry for entry in recent if details.items() <= entry.items()]
