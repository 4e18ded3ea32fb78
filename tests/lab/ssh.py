"""Real sshd hosts, each in its own network, pid and mount namespaces, that really go down and come back."""

import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from gpufleet.standin.host import StandinHost
from tests.lab.processes import Process, children, contained, lab_folder, private_network, run, wait_for

PORT = 2222
DOWNTIME = 1

# Pid 1 of a host. When it ends, the kernel kills everything else there.
INIT = """\
set -e
hostname {name}
mount -t tmpfs tmpfs /run
mkdir /run/sshd
touch /run/lab-host
mount --bind boot_id /proc/sys/kernel/random/boot_id
mount --bind passwd /etc/passwd
# Nothing that could stop the machine underneath stays in reach.
mount -t overlay overlay -o lowerdir=sbin:/usr/sbin /usr/sbin
for path in /usr/bin/systemctl /proc/sysrq-trigger; do
  if [ -e $path ]; then mount --bind sbin/systemctl $path -o ro; fi
done
trap exit TERM
setpriv --bounding-set -sys_boot /usr/sbin/sshd -D -e -f {folder}/sshd_config &
wait
"""
SHUTDOWN = """\
#!/bin/sh
PATH=/usr/bin:/bin
[ -e /run/lab-host ] || {{ echo "shutdown: not inside a lab host" >&2; exit 1; }}
case $({python} -c 'import json, sys; print(json.load(sys.stdin)["shutdown"])' <{folder}/hardware/state.json) in
  drop) exit 0 ;;
  refuse) echo "shutdown: Failed to talk to init daemon" >&2; exit 1 ;;
esac
case " $* " in
  *" -r "* | *" --reboot "*) ;;
  *) touch {folder}/halted ;;
esac
# A session with a terminal may end, and hang up its child, before that has left it.
trap '' HUP
setsid -f sh -c 'sleep 0.5; kill 1' </dev/null >/dev/null 2>&1
"""
REFUSE = '#!/bin/sh\necho "${0##*/}: a lab host has only shutdown" >&2\nexit 1\n'
SSHD_CONFIG = """\
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/../id.pub
AuthenticationMethods publickey
StrictModes no
PidFile none
Subsystem sftp internal-sftp
"""
# The controller stays in the ordinary network, and is handed a socket that was connected inside the host's.
CONNECT = f"""\
import socket, sys
try:
    host = socket.create_connection(("127.0.0.1", {PORT}))
except OSError as error:
    sys.exit(str(error))
socket.send_fds(socket.socket(fileno=1), [b"0"], [host.fileno()])
"""
SSH_CONFIG = """\
User root
IdentityFile {folder}/../id
IdentitiesOnly yes
UserKnownHostsFile {known_hosts}
GlobalKnownHostsFile /dev/null
StrictHostKeyChecking yes
UpdateHostKeys no
KexAlgorithms curve25519-sha256
ProxyUseFdpass yes
ProxyCommand {enter} {python} -IS {folder}/../connect.py
"""


class SshHost:
    """Files outside `hardware.root` are those of the machine underneath, so tests write only to temporary folders."""

    def __init__(self, folder, enter, **hardware):
        self.name, self.folder, self._enter = folder.name, folder, enter
        self.address = f"{self.name}.invalid"
        self.known_hosts = folder.parent / "known_hosts"
        self.hardware = StandinHost.create(folder / "hardware", name=self.name, **hardware)
        self._lock, self._closed = threading.RLock(), threading.Event()
        self._powered, self._comes_back = True, True
        # For what else runs on a real host, such as its scheduler's daemon.
        self.when_down = self.when_booted = lambda: None
        self._write_files()
        self._new_host_key()
        with self.known_hosts.open("a") as known:
            known.write(f"{self.address} {self.public_key}\n")
        self._start()
        self._firmware = threading.Thread(target=self._reboot_when_down, daemon=True)
        self._firmware.start()

    @property
    def variables(self):
        """All that the inventory needs for this host."""
        return {
            **self.hardware.variables,
            "ansible_host": self.address,
            "ansible_user": "root",
            "ansible_ssh_common_args": f"-F {self.folder}/ssh_config",
            "ansible_ssh_host_key_checking": True,
            "ansible_control_path_dir": str(self.folder),
        }

    @property
    def boots(self):
        """How often it has started since the first time."""
        return self.hardware.boots

    @property
    def powered(self):
        return self._powered

    @property
    def public_key(self):
        return (self.folder / "host_key.pub").read_text().strip()

    def run(self, command):
        """Run a shell command on the host, over SSH, and return its output."""
        return run("ssh", "-F", self.folder / "ssh_config", "-o", "BatchMode=yes", self.address, command)

    def is_up(self):
        return bool(run(*self._enter, "ss", "--no-header", "--listening", "--tcp", f"sport = {PORT}"))

    def wait_up(self, boots=0):
        """Wait until sshd listens, after at least this many reboots."""
        wait_for(lambda: self.boots >= boots and self.is_up(), f"{self.name} to come up; see {self._init.log}")

    def power_off(self):
        with self._lock:
            self._powered = False
            self._init.kill()
            wait_for(lambda: not self.is_up(), f"{self.name} to go down")
            self.when_down()

    def power_on(self):
        with self._lock:
            if not self._powered:
                self._powered = True
                self._boot()

    @contextmanager
    def unplugged(self):
        """Its SSH connections are dropped, and no new one is made during the block. Its programs run on."""
        connections = [self._init.pid]
        for _generation in ("init", "sshd", "sshd of a connection"):
            connections = [child for parent in connections for child in children(parent)]
        for pid in connections:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        run(*self._enter, "ip", "link", "set", "lo", "down")
        try:
            yield
        finally:
            run(*self._enter, "ip", "link", "set", "lo", "up")

    def stay_down_after_reboot(self, stay=True):
        """`shutdown -r` takes it down, and only `power_on` brings it back."""
        self._comes_back = not stay

    def reinstall(self):
        """Restart it with a new machine id, and a new host key that `known_hosts` does not have."""
        with self._lock:
            self.power_off()
            self._new_host_key()
            self.hardware.reinstall()
            self.power_on()

    def close(self):
        self._closed.set()
        self._firmware.join()
        self.power_off()

    def _reboot_when_down(self):
        while not self._closed.wait(0.05):
            with self._lock:
                if not self._powered or self._init.running:
                    continue
                self.when_down()
                if not self._comes_back or (self.folder / "halted").exists():
                    self._powered = False
                elif not self._closed.wait(DOWNTIME):
                    self._boot()

    def _boot(self):
        self.hardware.boot()
        self.when_booted()
        self._start()

    def _start(self):
        (self.folder / "halted").unlink(missing_ok=True)
        (self.folder / "boot_id").write_text(f"{self.hardware.boot_id}\n")
        self._init = Process([*self._enter, *contained("--uts", "bash", "init")], self.folder / "console.log")

    def _new_host_key(self):
        for old in self.folder.glob("host_key*"):
            old.unlink()
        _make_key(self.folder / "host_key")

    def _write_files(self):
        values = {"name": self.name, "folder": self.folder, "port": PORT, "known_hosts": self.known_hosts}
        values |= {"enter": shlex.join(self._enter), "python": Path(sys.executable).resolve()}
        for name, text in {"init": INIT, "sshd_config": SSHD_CONFIG, "ssh_config": SSH_CONFIG}.items():
            (self.folder / name).write_text(text.format(**values))
        # Root gets a home of its own, so that nothing reads or writes the real one.
        root = f"root:*:0:0:root:{self.folder}/home:/bin/sh"
        (self.folder / "passwd").write_text(re.sub(r"(?m)^root:.*", root, Path("/etc/passwd").read_text()))
        (self.folder / "home").mkdir()
        (self.folder / "sbin").mkdir()
        scripts = dict.fromkeys(("reboot", "halt", "poweroff", "init", "telinit", "systemctl"), REFUSE)
        for name, text in {**scripts, "shutdown": SHUTDOWN.format(**values)}.items():
            (self.folder / "sbin" / name).write_text(text)
            (self.folder / "sbin" / name).chmod(0o755)
        self.hardware.add_command("shutdown", SHUTDOWN.format(**values))


def _make_key(path):
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path, stdin=subprocess.DEVNULL)


@pytest.fixture
def ssh_hosts():
    """`ssh_hosts(2)` starts node-1 and node-2, and a later call goes on from node-3. Options go to `StandinHost`."""
    with ssh_lab() as start:
        yield start


@contextmanager
def ssh_lab():
    with lab_folder("ssh") as folder, ExitStack() as stack:
        _make_key(folder / "id")
        (folder / "connect.py").write_text(CONNECT)
        hosts = []

        def start(count=1, **hardware):
            for _ in range(count):
                home = folder / f"node-{len(hosts) + 1}"
                home.mkdir()
                hosts.append(SshHost(home, stack.enter_context(private_network(home)), **hardware))
                stack.callback(hosts[-1].close)
            for host in hosts[-count:]:
                host.wait_up()
            return hosts[-count:]

        yield start
