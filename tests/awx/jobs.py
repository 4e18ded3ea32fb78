"""Running deploy/awx's job templates as AWX does: transmit, a worker of its own, and process.

The files, variables and environment are those of AWX's main/tasks/jobs.py. Each worker has its own mount and process
namespaces in place of a container, and the site's `logs` folder as a volume. It needs root.
"""

import json
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ansible_runner

from tests.awx.objects import DEPLOY, accept, inject, named, unsafe_yaml

CONTAINER = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
WITH_VOLUME = ("sh", "-c", 'mount --bind "$0" "$0" && exec "$@"')


def slices(site, count):
    """AWX sorts the hosts by name, and deals them out in turn."""
    return [sorted(site.hosts)[first::count] for first in range(count)]


class Job:
    """Starts at once. Without a `user`, a schedule launched it."""

    def __init__(self, site, template, hosts=None, user=None, core=None, **answers):
        folder = Path(tempfile.mkdtemp(dir=site.folder, prefix="job-"))
        self.events, self._errors = [], folder / "errors"
        control, runner, template_fields = folder / "control", folder / "runner", named("job_templates", template)
        launch = {"tower_job_launch_type": "manual", "tower_user_name": user} if user else {}
        variables = accept(template, answers) | {"tower_job_id": 1, "tower_job_launch_type": "scheduled"} | launch
        store = inject("store", url=site.variables["gpufleet_store"])["extra_vars"]
        inventory = {
            "all": {
                "hosts": list(hosts or site.hosts),
                "vars": {name: value for name, value in site.variables.items() if name not in store}
                | {"gpufleet_log_dir": str(site.folder / "logs")},
            },
            "_meta": {"hostvars": {host: site.hosts[host] for host in hosts or site.hosts}},
        }
        shutil.copytree(DEPLOY / "playbooks", control / "project")
        for name, content in {
            "inventory/hosts": f"#!/usr/bin/env python3\nprint({json.dumps(inventory)!r})\n",
            "env/extravars": unsafe_yaml(variables),
            "env/store": unsafe_yaml(store),
            "env/cmdline": f"--forks={template_fields['forks']} -e @{runner}/env/store",
        }.items():
            (control / name).parent.mkdir(exist_ok=True)
            (control / name).write_text(content)
        (control / "inventory/hosts").chmod(0o700)
        (site.folder / "logs").mkdir(exist_ok=True)

        with (folder / "sent").open("wb") as sent:
            ansible_runner.run(
                streamer="transmit",
                _output=sent,
                private_data_dir=str(control),
                playbook=template_fields["playbook"],
                envvars={"AWX_PRIVATE_DATA_DIR": str(control), "ANSIBLE_PIPELINING": "true"},
                suppress_env_files=True,
                cancel_callback=lambda: False,  # Without one, ansible-runner takes over Ctrl-C.
            )
        pinned = () if core is None else ("taskset", "--cpu-list", core)
        with (folder / "sent").open("rb") as sent, self._errors.open("wb") as errors:
            self._worker = site.start(
                *(*pinned, *CONTAINER, *WITH_VOLUME, site.folder / "logs"),
                *("ansible-runner", "worker", f"--private-data-dir={runner}"),
                stdin=sent,
                stderr=errors,
                stdout=subprocess.PIPE,
                text=False,
            )
        thread = ThreadPoolExecutor(max_workers=1)
        self._processed = thread.submit(
            ansible_runner.run,
            streamer="process",
            _input=self._worker.stdout,
            private_data_dir=str(control),
            event_handler=self.events.append,
            quiet=True,
        )
        thread.shutdown(wait=False)

    @property
    def running(self):
        return self._worker.poll() is None

    @property
    def output(self):
        return "\n".join(event["stdout"] for event in self.events if event.get("stdout"))

    @property
    def artifacts(self):
        (stats,) = (event for event in self.events if event["event"] == "playbook_on_stats")
        return stats["event_data"]["artifact_data"]

    def kill(self):
        """The worker and all that it started, as when its machine is lost."""
        self._worker.kill()
        self._worker.wait()

    def wait(self, status="successful"):
        try:
            ended = self._processed.result(timeout=900).status
            self._worker.wait(timeout=60)
        finally:
            self.kill()
            self._worker.stdout.close()
        assert ended == status, f"{ended}\n{self.output}\n{self._errors.read_text()}"
        return self


def sliced_sweep(site, count=2, cores=None):
    parts = zip(slices(site, count), cores or [None] * count, strict=True)
    return [job.wait() for job in [Job(site, "sweep", hosts, core=core) for hosts, core in parts]]
