import os
import random
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from gpufleet.watch.listeners import MOST_HTTP_CONNECTIONS, MOST_SYSLOG_CONNECTIONS
from tests.lab.postgres import PASSWORD
from tests.lab.processes import wait_for
from tests.operations.watching import Watch, syslog_line
from tests.site import UNATTENDED, Site

HINTS = "gpufleet_watch_hints_total"


def ansible_processes(site):
    def is_ours(process):
        try:
            return str(site.inventory).encode() in (process / "cmdline").read_bytes()
        except OSError:
            return False

    return [process.name for process in Path("/proc").glob("[0-9]*") if is_ours(process)]


def test_junk_changes_nothing_and_a_hint_is_only_a_reason_to_look(tmp_path):
    site = Site.standin(tmp_path, mode="approve")
    junk = random.Random(0)
    with Watch(site) as watch, ExitStack() as idle:
        watch.wait_ready()
        for port, most in ((watch.port, MOST_HTTP_CONNECTIONS), (watch.syslog_port, MOST_SYSLOG_CONNECTIONS)):
            for _ in range(most + 5):
                idle.enter_context(socket.create_connection(("127.0.0.1", port)))
        watch.tcp(*(b"?" + junk.randbytes(200).replace(b"\n", b"") for _ in range(5000)))
        watch.tcp(*(syslog_line(name) for name in ("all", "node-*", "{{x}}", "localhost", "$(id)") * 1000))
        watch.wait_until(lambda: watch.metric(HINTS, outcome="ignored") == 10_000, "the junk to be read")
        watch.udp(*(junk.randbytes(size) for size in range(0, 60_000, 600)))
        assert watch.request("POST", "/alerts", body=b"[" * 100_000).status == 400
        assert watch.request("POST", "/alerts", headers={"Content-Length": str(2**40)}).status == 413
        assert watch.request("GET", "/../etc/passwd").status == 404
        assert watch.events("hint") == []

        swept = {host: site.record(host).swept_at for host in site.hosts}
        watch.tcp(*[syslog_line("node-1")] * 1000)
        watch.wait_until(lambda: watch.runs("look"), "a look")
        assert site.record("node-1").swept_at > swept["node-1"]
        assert site.record("node-2").swept_at == swept["node-2"]
        assert site.state("node-1") == "eligible"

        site.hardware["node-2"].xid(79)
        assert watch.alert(instance="node-2:9400") == 200
        watch.wait_until(lambda: site.scheduler.closed("node-2"), "the cordon")
        assert [event["host"] for event in watch.events("hint")].count("node-1") <= 3
        assert watch.stop() == 0
    assert "Traceback" not in watch.output
    wait_for(lambda: not ansible_processes(site), "every run to end")


def test_a_repair_that_hangs_delays_no_sweep_and_no_hint(tmp_path):
    site = Site.standin(tmp_path, hosts=3, **UNATTENDED)
    rebooting, stalled, slow = tmp_path / "rebooting", tmp_path / "stalled", tmp_path / "slow"
    hang = f"PATH={os.defpath}; touch {rebooting}; while [ -e {rebooting} ]; do sleep 0.2; done"
    site.host.add_command("shutdown", hang)
    # While the file `slow` exists, a sweep gets stuck on node-3.
    python = tmp_path / "python"
    real = site.hosts["node-3"]["ansible_python_interpreter"]
    python.write_text(f'#!/bin/sh\nwhile [ -e {slow} ]; do touch {stalled}; sleep 0.2; done\nexec {real} "$@"\n')
    python.chmod(0o755)
    site.hosts["node-3"]["ansible_python_interpreter"] = str(python)
    site.set("node-2", automatic=False)
    site.host.xid(79)
    try:
        with Watch(site, "--interval", "10s") as watch:
            watch.wait_until(rebooting.exists, "the reboot to hang")
            slow.touch()
            watch.wait_until(stalled.exists, "the next sweep, stuck on node-3")
            sweeps = watch.runs("sweep")
            site.hardware["node-2"].xid(79)
            watch.udp(syslog_line("node-2"))
            watch.wait_until(lambda: site.scheduler.closed("node-2"), "the cordon")
            assert (watch.runs("sweep"), site.state("node-1")) == (sweeps, "under_repair")
            assert watch.stop() == 0
        wait_for(lambda: not ansible_processes(site), "every run to end")
    finally:
        slow.unlink(missing_ok=True)
        rebooting.unlink(missing_ok=True)


@pytest.mark.lab
def test_a_hint_outlasts_a_restart_of_the_store(tmp_path, postgres, postgres_url, receiver):
    site = Site.standin(tmp_path, hosts=1, mode="approve", store=postgres_url, notify=receiver.url())
    with Watch(site) as watch:
        watch.wait_ready()
        postgres.stop()
        site.host.xid(79)
        watch.udp(syslog_line("node-1"))
        watch.wait_until(lambda: "cannot be used" in watch.output, "the look to fail")
        assert watch.request("GET", "/metrics").status == 503
        assert not site.scheduler.closed("node-1")

        postgres.start()
        watch.wait_until(receiver.titles, "the request")
        assert site.scheduler.closed("node-1")
        assert watch.metric("gpufleet_watch_runs_total", kind="look", outcome="failed") >= 1
    assert receiver.titles() == ["node-1 asks for reboot"]
    assert PASSWORD not in watch.output


def test_bad_input_ends_it_at_the_start(tmp_path):
    site = Site.standin(tmp_path, hosts=1, mood="approve")
    off = ("--listen", "off", "--syslog", "off")
    assert "Did you mean gpufleet_mode?" in site.gpufleet("watch", *off, status=2).stderr
    assert "--interval cannot be '5'" in site.gpufleet("watch", *off, "--interval", "5", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refusal = site.gpufleet("watch", *off, "--listen", taken.getsockname()[1], status=2)
    assert "Choose another with --listen" in refusal.stderr
