"""An SSH host that writes down what is done to it, and whose scheduler's daemon goes down and up with it."""

from tests.soak.script import INCURABLE

HARMLESS_XID = 13


class Host:
    def __init__(self, ssh, history, scheduler):
        self.name, self.ssh, self._hardware = ssh.name, ssh, ssh.hardware
        self._history, self._scheduler, self._mend_at_boot = history, scheduler, None
        ssh.when_down, ssh.when_booted = lambda: scheduler.host_down(self.name), self._booted
        commands = self._hardware.folder / "bin"
        self._hardware.add_command("nvidia-bug-report.sh", self._note("logs"))
        _precede(self._hardware.python, self._note("module"))
        _precede(commands / "shutdown", self._note("reboot"))
        reset = f'{self._note("reset")}; $real "$@" || exit; {self._note("reset_done", arguments="$*")}; exit'
        _precede(commands / "nvidia-smi", f'case " $* " in *" --gpu-reset "*) {reset} ;; esac')

    def leave_cluster(self):
        self.ssh.when_down = self.ssh.when_booted = lambda: None

    def fail(self, fault, device):
        facts = {"cures": fault.cures, "survives": fault.survives, "logged": fault.name.startswith("xid_")}
        self._history.add("fault", host=self.name, fault=fault.name, gpu=self._hardware.gpu(device)["uuid"], **facts)
        self._mend_at_boot = self.ssh.boots + fault.survives if fault is not INCURABLE else None
        fault.inject(self._hardware, device)

    def log_noise(self):
        self._hardware.xid(HARMLESS_XID)

    def swap_gpu(self, device):
        self._history.add("serviced", host=self.name)
        self.ssh.power_off()
        self._hardware.swap_gpu(device)
        self.ssh.power_on()
        self.ssh.wait_up()

    def _booted(self):
        self._history.add("boot", host=self.name)
        if self.ssh.boots == self._mend_at_boot:
            self._hardware.mend()
        self._scheduler.host_booted(self.name, self._hardware.boot_id)

    def _note(self, what, **details):
        return self._history.shell(what, host=self.name, **details)


def _precede(program, script):
    """Run a line of shell before a program of the host, which it knows as $real."""
    real = program.rename(program.with_name(f"{program.name}.real"))
    program.write_text(f'#!/bin/sh\nreal={real}\n{script}\nexec $real "$@"\n')
    program.chmod(0o755)
