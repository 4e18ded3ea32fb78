"""The soak's jobs and administrators on Slurm. Its record is slurmctld's log and the job completion log."""

import re
import threading
from contextlib import ExitStack, contextmanager, suppress

from tests.lab.processes import wait_for
from tests.lab.slurm import slurm_lab
from tests.soak.history import Tail
from tests.soak.script import GPUS

JOB = """\
#!/bin/bash
mkdir -p {folder} && cd {folder}
save() {{
  token=$(squeue -h -j $SLURM_JOB_ID -O admin_comment:0 | grep -oP 'gpufleet-checkpoint=\\K\\S+') || return
  echo $token >weights
  {checkpointed}
  printf '{{"token": "%s", "files": {{"weights": "%.64s"}}}}' $token "$(sha256sum weights)" >gpufleet-checkpoint.json
}}
leave() {{ {ended}; exit $1; }}
trap save USR1
trap 'leave 1' TERM
{started}
until [ -e end ]; do sleep 0.5; done
leave 0
"""
NODE_CHANGE = re.compile(r"update_node: node (\S+) state set to (\w+)")


class OnSlurm(ExitStack):
    def __init__(self, names, history, checkpoints):
        super().__init__()
        self._names, self._history, self._checkpoints = names, history, checkpoints
        self._done = threading.Event()

    def start(self):
        slurm = self._slurm = self.enter_context(slurm_lab(nodes=len(self._names), gpus_per_node=GPUS))
        completions = slurm.folder / "completions"
        slurm.reset(f"JobCompType=jobcomp/filetxt\nJobCompLoc={completions}\n")
        self.variables = {**slurm.variables, "gpufleet_low_priority_queues": "low"}
        reader = threading.Thread(target=self._follow, args=(Tail(slurm.folder / "slurmctld.log"), Tail(completions)))
        reader.start()
        self.callback(reader.join)
        self.callback(self._done.set)

    @contextmanager
    def down(self):
        # Not SIGKILL: slurmctld saves its state only every few seconds, and would itself lose drains and jobs.
        self._slurm.stop_controller()
        yield
        self._slurm.start_controller()

    def host_down(self, name):
        self._slurm.stop_node(name)

    def host_booted(self, name, _boot_id):
        self._slurm.boot_node(name)

    def cordon(self, name):
        self._slurm.drain(name, "DIMM swap on Friday")

    def uncordon(self, name):
        self._slurm.resume(name)

    def submit(self, job, kind, prefer):
        folder, script = self._checkpoints / job, self._slurm.folder / f"{job}.sh"
        who = {"host": "$SLURMD_NODENAME", "job": job, "run": job}
        notes = {what: self._history.shell(what, **who) for what in ("started", "checkpointed", "ended")}
        script.write_text(JOB.format(folder=folder, **notes))
        options = ["--parsable", f"--job-name={job}", "--gres=gpu:1", "--requeue", "--open-mode=append"]
        options += [f"--comment=gpufleet: checkpoint={folder} signal=B:USR1"] * (kind == "checkpointing")
        if not prefer:
            self._slurm.run("sbatch", *options, script)
            return
        with self._slurm.preferring(prefer), suppress(TimeoutError):
            number = self._slurm.run("sbatch", *options, script).strip()
            wait_for(lambda: self._slurm.job(number, "State") == "RUNNING", "room", timeout=2)

    def finish(self, job, _kind):
        (self._checkpoints / job).mkdir(exist_ok=True)
        (self._checkpoints / job / "end").touch()

    def look(self):
        for name in self._names:
            self._history.add("found", host=name, closed=bool(self._slurm.state(name) & {"drain", "down"}))
            if "gpufleet" in (marks := self._slurm.node(name, "Comment") + self._slurm.node(name, "Reason")):
                self._history.add("leftover", host=name, text=f"the node has {marks}")
        if "gpufleet" in (low := self._slurm.run("scontrol", "-o", "show", "partition", "low")) or "=UP" not in low:
            self._history.add("leftover", text="the low-priority partition is still paused")

    def _follow(self, log, completions):
        while not self._done.wait(0.05):
            for name, state in NODE_CHANGE.findall("\n".join(log.lines())):
                self._history.add("closed" if state.startswith(("DRAIN", "DOWN")) else "opened", host=name)
            for line in completions.lines():
                job = dict(re.findall(r"(\w+)=(\S*)", line))
                what = "completed" if job["JobState"] == "COMPLETED" else "stopped"
                self._history.add(what, host=job["NodeList"], job=job["Name"], state=job["JobState"])
