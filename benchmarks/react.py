"""From a fatal Xid on a lab SSH host to the cordon on the real API server, through `gpufleet watch`. Needs the lab."""

import os
import statistics
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.lab.kubernetes import control_plane
from tests.lab.plugin import why_no_lab
from tests.lab.processes import lab_folder
from tests.lab.processes import run as run_program
from tests.lab.ssh import ssh_hosts
from tests.operations.watching import Watch, syslog_line
from tests.site import Site

# A poll every 15 s waits half of that on average, before it has done anything.
BASELINE = 7.5
FAULTS = 7


def run() -> dict[str, object]:
    if reason := why_no_lab():
        raise SystemExit(reason)
    with ExitStack() as stack:
        cluster = stack.enter_context(contextmanager(control_plane.__wrapped__)())
        hosts = stack.enter_context(contextmanager(ssh_hosts.__wrapped__)())(FAULTS)
        cluster.add_nodes(*(host.name for host in hosts))
        variables = {host.name: host.variables for host in hosts}
        folder = stack.enter_context(lab_folder("react"))
        site = Site(folder, variables, cluster.variables, mode="approve", max_quarantined="100%")
        watch = stack.enter_context(Watch(site, "--interval", "1h"))
        watch.wait_ready()
        for host in hosts:
            _hang_up(host)
        samples = [_react(watch, cluster, host, earlier) for earlier, host in enumerate(hosts)]
    seconds, cpu = zip(*samples, strict=True)
    ours = statistics.median(seconds)
    return {
        "ours": ours,
        "baseline": BASELINE,
        "ratio": BASELINE / ours,
        "unit": "s",
        "slowest": max(seconds),
        "controller_cpu_seconds": statistics.median(cpu),
        "load_average": os.getloadavg()[0],
    }


def _hang_up(host) -> None:
    """Between sweeps five minutes apart, Ansible's shared SSH connection has closed. So each look must log in."""
    for control in host.folder.iterdir():
        if control.is_socket():
            run_program("ssh", "-F", host.folder / "ssh_config", "-S", control, "-O", "exit", host.address)


def _react(watch: Watch, cluster, host, earlier: int) -> tuple[float, float]:
    watch.wait_until(lambda: watch.runs("repair") >= earlier, "the last fault's run to end")
    watch.wait_ready()
    cpu, start = _cpu(watch.process.pid), time.monotonic()
    host.hardware.xid(79)
    watch.udp(syslog_line(host.name))
    while not cluster.closed(host.name):
        if time.monotonic() > start + 120:
            raise TimeoutError(watch.output)
        time.sleep(0.02)
    return time.monotonic() - start, _cpu(watch.process.pid) - cpu


def _cpu(pid: int | str) -> float:
    """Of a process and all under it, ended or not. It includes the start of the run for the next hint."""
    process = Path(f"/proc/{pid}")
    try:
        ticks = sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:15]))
        children = [child for file in process.glob("task/*/children") for child in file.read_text().split()]
    except OSError:
        return 0
    return ticks / os.sysconf("SC_CLK_TCK") + sum(map(_cpu, children))
