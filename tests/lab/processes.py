"""Find, start, await and stop the lab's programs."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

LAB = Path(os.environ.get("GPUFLEET_LAB", "/opt/gpufleet-lab"))
PATH = os.pathsep.join(
    map(
        str,
        [
            Path(sys.executable).parent,
            LAB / "bin",
            *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
            os.environ.get("PATH", os.defpath),
            "/usr/sbin",
        ],
    )
)

# The kernel sends the parent-death signal when the parent *thread* ends, so one lasting thread starts everything.
_parent = ThreadPoolExecutor(max_workers=1)


def program(name):
    """The full path of a program, or None."""
    return shutil.which(name, path=PATH)


def run(*argv, env=None, **options):
    """Run a short command and return its output. A failure shows what it printed."""
    argv = [str(word) for word in argv]
    done = subprocess.run(argv, env=_environment(env), capture_output=True, text=True, timeout=120, **options)
    if done.returncode:
        raise RuntimeError(f"{argv} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def free_port():
    """Below the ports of outgoing connections, and claimed, so that it is still free when a server starts again."""
    for port in range(20_000, 32_000):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0gpufleet-lab-port-{port}")
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
        else:
            claim.detach()  # It lasts as long as this process.
            return port
    raise OSError("The lab has no free port.")


def children(pid):
    found = []
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # It has ended since.
            found += map(int, listed.read_text().split())
    return found


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, what, timeout=60):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what}.")
        time.sleep(0.05)
    return value


@contextmanager
def lab_folder(name):
    """A temporary folder that other users can enter, with a path short enough for Unix sockets."""
    with tempfile.TemporaryDirectory(prefix=f"lab-{name}-") as path:
        Path(path).chmod(0o755)
        yield Path(path)


class Process:
    """A program in the background. It ends with its `with` block, or with the test run even if that is killed."""

    def __init__(self, argv, log, env=None, user=None, stop_signal=signal.SIGKILL):
        self.name, self.log, self._stop_signal = Path(argv[0]).name, Path(log), stop_signal
        become = ["--reuid", user, "--regid", user, "--init-groups"] if user else []
        with self.log.open("ab") as output:
            self._child = _parent.submit(
                subprocess.Popen,
                ["setpriv", *become, "--pdeathsig", "KILL", "--", *map(str, argv)],
                env=_environment(env),
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            ).result()
        self.pid = self._child.pid

    @property
    def running(self):
        return self._child.poll() is None

    def wait_until(self, condition, what, timeout=60):
        """Like `wait_for`, but it gives up as soon as the program ends, and shows the end of its log."""
        try:
            return wait_for(lambda: condition() or self._require_running(what), what, timeout)
        except (TimeoutError, ChildProcessError) as error:
            error.add_note(self.log.read_text(errors="replace")[-3000:])
            raise

    def _require_running(self, what):
        if not self.running:
            raise ChildProcessError(f"{self.name} exited with {self._child.returncode} while waiting for {what}.")

    def stop(self, stop_signal=None):
        self._child.send_signal(stop_signal or self._stop_signal)
        try:
            self._child.wait(timeout=15)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self):
        self._child.kill()
        self._child.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


@contextmanager
def private_network(folder):
    """A network namespace with only loopback. It gives the words to put before a command to run it there."""
    setup = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && touch network.up && exec sleep infinity"
    # Without the second address, getaddrinfo sees no IPv4 there and Slurm cannot resolve localhost.
    with Process(["unshare", "--net", "sh", "-c", setup], folder / "network.log") as holder:
        holder.wait_until((folder / "network.up").exists, "a network namespace")
        yield ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]


def contained(*argv):
    """A command in its own pid namespace, so that all it starts ends with it."""
    return ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", *argv]


def _environment(extra):
    return {**os.environ, "PATH": PATH, **{name: str(value) for name, value in (extra or {}).items()}}
