"""`gpufleet watch` in the background, and the senders of its hints."""

import json
import socket
import time
from contextlib import suppress

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from tests.lab.processes import free_port, wait_for

XID_79 = "NVRM: Xid (PCI:0000:18:00): 79, pid=1, name=python, GPU has fallen off the bus."


def syslog_line(host, text=XID_79):
    return f"<4>Jan  2 03:04:05 {host} kernel: [  812.345678] {text}".encode()


class Watch:
    def __init__(self, site, *arguments):
        self.port, self.syslog_port, self._log = free_port(), free_port(), site.folder / "watch.log"
        options = ["--listen", self.port, "--syslog", self.syslog_port, "--json", *arguments]
        with self._log.open("w") as log:
            self.process = site.start("gpufleet", "watch", "-i", site.inventory, *options, stdout=log, stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    @property
    def output(self):
        return self._log.read_text()

    def events(self, kind):
        lines = (json.loads(line) for line in self.output.splitlines() if line.startswith("{") and line.endswith("}"))
        return [event for event in lines if event["kind"] == kind]

    def request(self, method, path, **options):
        return urllib3.request(method, f"http://127.0.0.1:{self.port}{path}", retries=False, timeout=60, **options)

    def metric(self, name, **labels):
        """The sum of its samples that have these labels, or 0 if there is no answer."""
        with suppress(urllib3.exceptions.HTTPError):
            if (answer := self.request("GET", "/metrics")).status == 200:
                samples = (s for f in text_string_to_metric_families(answer.data.decode()) for s in f.samples)
                return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())
        return 0

    def runs(self, kind):
        return self.metric("gpufleet_watch_runs_total", kind=kind, outcome="ok")

    def wait_until(self, condition, what):
        def check():
            assert self.process.poll() is None, self.output
            time.sleep(0.2)
            return condition()

        try:
            return wait_for(check, what, timeout=180)
        except TimeoutError as error:
            error.add_note(self.output)
            raise

    def wait_ready(self):
        self.wait_until(lambda: self.runs("sweep") and self.metric("gpufleet_watch_ready"), "a sweep and a standby")

    def udp(self, *messages):
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for message in messages:
                sender.sendto(message, ("127.0.0.1", self.syslog_port))

    def tcp(self, *messages):
        with socket.create_connection(("127.0.0.1", self.syslog_port)) as sender:
            sender.sendall(b"".join(message + b"\n" for message in messages))

    def alert(self, **labels):
        return self.request("POST", "/alerts", json={"alerts": [{"status": "firing", "labels": labels}]}).status
