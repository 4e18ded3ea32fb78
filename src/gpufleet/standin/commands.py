"""A stand-in host's `shutdown` and `kill`."""

from __future__ import annotations

import sys

from .machine import Machine


def _shutdown(host: Machine, *_arguments: str) -> None:
    behaviour = host.state["shutdown"]
    if behaviour == "refuse":
        sys.exit("shutdown: Failed to talk to init daemon")
    if behaviour == "reboot":
        host.boot()


def _kill(host: Machine, *arguments: str) -> None:
    process = next((each for each in host.state["now"]["processes"] if str(each["pid"]) == arguments[-1]), None)
    if process is None:
        sys.exit(f"kill: ({arguments[-1]}): No such process")
    if not process["unkillable"]:
        host.end_process(process["pid"])


if __name__ == "__main__":
    {"shutdown": _shutdown, "kill": _kill}[sys.argv[2]](Machine(sys.argv[1]), *sys.argv[3:])
