"""A real Slurm cluster: munged, slurmctld and a slurmd for each node, in a network namespace of their own."""

import re
import shutil
import signal
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest

from tests.lab.processes import Process, contained, lab_folder, private_network, run, wait_for

SLURM_CONF = """\
ClusterName=lab
SlurmctldHost=localhost
# A requeued job may start again only when its old credential has expired.
AuthInfo=socket={folder}/munge,cred_expire=5
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/state/%n
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
GresTypes=gpu,shard
MailProg=/bin/true
MessageTimeout=3
KillWait=3
SchedulerParameters=sched_interval=1,sched_min_interval=0,batch_sched_delay=0,bf_interval=1
NodeName=DEFAULT CPUs=8 Gres=gpu:h100:{gpus},shard:16 Features=ib Weight=9
NodeName=node-[1-{nodes}] NodeHostname=localhost Port=[17001-17{nodes:03}]
PartitionName=gpu Nodes=ALL Default=YES
PartitionName=low Nodes=ALL
PartitionName=scavenger Nodes=node-[2-3] AllowAccounts=guests
"""
GRES_CONF = """\
Name=gpu Type=h100 File={folder}/gpu[0-{last}]
Name=shard Count=16
"""
# Pid 1 must reap the job steps, which detach from slurmd.
INIT = '"$@" & wait'


class SlurmLab:
    def __init__(self, folder, enter, nodes=3, gpus_per_node=4):
        self.nodes, self.gpus_per_node = tuple(f"node-{number + 1}" for number in range(nodes)), gpus_per_node
        self.folder, self._enter, self._daemons = folder, enter, {}
        self._env = {"SLURM_CONF": folder / "slurm.conf"}
        for index in range(self.gpus_per_node):
            run("mknod", folder / f"gpu{index}", "c", "1", "3")
        run("mungekey", "--create", "--keyfile", folder / "munge.key")
        munged = ["munged", "--foreground", "--force", "--key-file=munge.key", f"--socket={folder}/munge"]
        self._start("munged", [*munged, "--pid-file=munge.pid", "--seed-file=munge.seed"])
        self._daemons["munged"].wait_until((folder / "munge").exists, "munged")

    @property
    def variables(self):
        """The inventory variables that point gpufleet at this cluster."""
        return {
            "gpufleet_scheduler": "slurm",
            "gpufleet_slurm_prefix": self._enter,
            "gpufleet_slurm_conf": str(self._env["SLURM_CONF"]),
        }

    def run(self, *argv):
        """Run one of Slurm's commands as an administrator would."""
        return run(*self._enter, *argv, env=self._env, cwd=self.folder, errors="replace")

    def submit(self, *options, on=None, script="sleep 600"):
        """Start a command or a batch file, and return the job's id. It prefers the nodes `on` but is not tied there."""
        body = [script] if isinstance(script, Path) else ["--wrap", script]
        with self.preferring(on) if on else nullcontext():
            job = self.run("sbatch", "--parsable", *options, *body).strip()
            wait_for(lambda: self.job(job, "State") == "RUNNING", f"job {job} to run")
        return job

    @contextmanager
    def preferring(self, nodes):
        self.run("scontrol", "update", f"NodeName={nodes}", "Weight=1")
        yield
        self.run("scontrol", "update", f"NodeName={nodes}", "Weight=9")

    def enqueue(self, *options):
        """Submit a batch job without waiting for it to start."""
        return self.run("sbatch", "--parsable", *options, "--wrap", "sleep 600").strip()

    def interactive(self, *options):
        """An `srun` in the background, as a `Process` to use in a `with` block."""
        return Process([*self._enter, "srun", *options, "sleep", "600"], self.folder / "srun.log", self._env)

    def job(self, job, field):
        """One `squeue --Format` field of a job, such as State or NodeList."""
        return self.run("squeue", "-h", "--states=all", f"--jobs={job}", f"--Format={field}:0").partition("\n")[0]

    def output(self, job):
        path = self.folder / f"slurm-{job}.out"
        return path.read_text() if path.exists() else ""

    def node(self, node, field):
        """One `sinfo --Format` field of a node, such as Reason."""
        return self.run("sinfo", "-h", "-p", "gpu", f"--nodes={node}", f"--Format={field}:0").removesuffix("\n")

    def state(self, node):
        """The node's base state and flags, such as {"idle", "drain"}."""
        return set(self.node(node, "StateComplete").split("+"))

    def drain(self, node, reason):
        self.run("scontrol", "update", f"NodeName={node}", "State=DRAIN", f"Reason={reason}")

    def resume(self, node):
        self.run("scontrol", "update", f"NodeName={node}", "State=RESUME")

    def stop_controller(self):
        self._daemons["slurmctld"].stop()

    def start_controller(self):
        self._start("slurmctld", ["slurmctld", "-D"], signal.SIGTERM)
        self._daemons["slurmctld"].wait_until(self._listening, "slurmctld")

    def reboot_node(self, node, gpus=None):
        """Slurm works out a boot's time in whole seconds. A resume too soon after it looks like a second reboot."""

        def boot_time():
            return re.search(r"BootTime=\S+", self.run("scontrol", "show", "node", node))[0]

        before = boot_time()
        self.stop_node(node)
        time.sleep(1)
        self.boot_node(node, gpus)
        wait_for(lambda: boot_time() != before, f"Slurm to notice the reboot of {node}")
        time.sleep(2)

    def stop_node(self, node):
        """End the node's slurmd and jobs."""
        self._daemons[node].stop()

    def boot_node(self, node, gpus=None):
        """Let the node register as newly booted, with this many GPUs."""
        self._start_node(node, gpus or self.gpus_per_node, "-b")

    def reset(self, settings=""):
        """Start afresh: no jobs, drains or paused partitions. `settings` are more lines for slurm.conf."""
        self.stop(keep="munged")
        shutil.rmtree(self.folder / "state", ignore_errors=True)
        for output in self.folder.glob("slurm-*.out"):
            output.unlink()
        (self.folder / "state").mkdir()
        usual = SLURM_CONF.format(folder=self.folder, nodes=len(self.nodes), gpus=self.gpus_per_node)
        (self.folder / "slurm.conf").write_text(usual + settings)
        self.start_controller()
        for node in self.nodes:
            self._start_node(node, self.gpus_per_node)
        idle = f"{len(self.nodes)} idle\n"
        self._daemons["slurmctld"].wait_until(lambda: self.run("sinfo", "-hpgpu", "-o%D %t") == idle, "idle nodes")

    def stop(self, keep=None):
        for name in [name for name in self._daemons if name != keep]:
            self._daemons.pop(name).kill()

    def _start_node(self, node, gpus, *options):
        # slurmd reads the gres.conf beside its slurm.conf, so each node has a folder.
        own = self.folder / node
        own.mkdir(exist_ok=True)
        shutil.copy(self.folder / "slurm.conf", own)
        (own / "gres.conf").write_text(GRES_CONF.format(folder=self.folder, last=gpus - 1))
        slurmd = ["slurmd", "-D", "-N", node, "-f", own / "slurm.conf", *options]
        self._start(node, contained("bash", "-c", INIT, "init", *slurmd))

    def _start(self, name, argv, stop_signal=signal.SIGKILL):
        log = self.folder / f"{name}.log"
        self._daemons[name] = Process([*self._enter, *argv], log, self._env, stop_signal=stop_signal)

    def _listening(self):
        return self.run("ss", "--no-header", "--listening", "--tcp", "sport = 6817")


@contextmanager
def slurm_lab(**size):
    with lab_folder("slurm") as folder, private_network(folder) as enter:
        cluster = SlurmLab(folder, enter, **size)
        try:
            yield cluster
        finally:
            cluster.stop()


@pytest.fixture(scope="session")
def slurm_cluster():
    with slurm_lab() as cluster:
        yield cluster


@pytest.fixture
def slurm(slurm_cluster):
    """Three idle nodes of four GPUs, in the partitions gpu, low and scavenger."""
    slurm_cluster.reset()
    yield slurm_cluster
    slurm_cluster.stop(keep="munged")
