"""The soak's jobs and administrators on Kubernetes. Its record is a watch of every node and pod."""

import hashlib
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from tests.lab.control_plane import RefusedError
from tests.lab.kubernetes import (
    DEPLOYMENTS,
    JOBS,
    NODES,
    OUTAGE,
    OUTLIVES_EVICTION,
    PODS,
    Cluster,
    Kubelets,
    declare,
    is_ready,
    pod_template,
)
from tests.lab.processes import lab_folder, wait_for
from tests.soak.script import GPUS


class OnKubernetes(ExitStack):
    def __init__(self, names, history, checkpoints):
        super().__init__()
        self._names, self._history, self._checkpoints = names, history, checkpoints
        self._closed, self._seen, self._done = dict.fromkeys(names, False), set(), threading.Event()

    def start(self):
        # Without its cache the server replays from etcd, so a watch misses nothing across a restart.
        cluster = Cluster(self.enter_context(lab_folder("kubernetes")), "--watch-cache=false")
        self._cluster = self.enter_context(cluster)
        cluster.start()
        self.variables = cluster.variables
        for name in self._names:
            cluster.add_node(name, GPUS)
        self._reports = self.enter_context(ThreadPoolExecutor(1))
        kubelets = Kubelets(cluster, every=0.5)
        kubelets.start()
        self.callback(kubelets.stop)
        self.callback(self._done.set)
        for path, note in ((NODES, self._note_node), (PODS, self._note_pod)):
            version = cluster.send("GET", path)["metadata"]["resourceVersion"]
            threading.Thread(target=self._follow, args=(path, version, note), daemon=True).start()

    @contextmanager
    def down(self):
        self._cluster.kill_api_server()
        yield
        self._cluster.start_api_server()

    def host_down(self, name):
        self._report(name, conditions=[{"type": "Ready", "status": "Unknown"}])

    def host_booted(self, name, boot_id):
        self._report(name, conditions=[{"type": "Ready", "status": "True"}], nodeInfo={"bootID": boot_id})

    def cordon(self, name):
        self._cluster.cordon(name)

    def uncordon(self, name):
        self._cluster.uncordon(name)

    def submit(self, job, kind, prefer):
        wish = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [prefer or "any"]}]}
        preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": wish}]}
        pod = {"gpus": 1, "labels": {"app": job}, "affinity": {"nodeAffinity": preferred}}
        if kind == "service":
            template = pod_template(annotations=declare("inference"), **pod)
            path, spec = DEPLOYMENTS, {"selector": {"matchLabels": {"app": job}}, "template": template}
        else:
            saves = kind == "checkpointing" and declare("checkpointable", checkpoint=str(self._checkpoints / job))
            template = pod_template(annotations=saves, restartPolicy="Never", **pod)
            path, spec = JOBS, {**OUTLIVES_EVICTION, "template": template}
        self._cluster.send("POST", path, {"metadata": {"name": job}, "spec": spec})

    def finish(self, job, kind):
        """Let a job come to its end, if it runs. A service with a replica too many is left for `look` to find."""
        running = [pod["metadata"]["name"] for pod in self._cluster.pods(job) if is_ready(pod)]
        path = f"{DEPLOYMENTS if kind == 'service' else JOBS}/{job}"
        if not running or self._cluster.send("GET", path)["spec"].get("replicas", 1) != 1:
            return
        with suppress(RefusedError):  # A killed sweep's worker has evicted it since.
            if kind == "service":
                self._history.add("completed", job=job)
            else:
                self._cluster.finish_pod(running[0])
            self._cluster.send("DELETE", path, {"propagationPolicy": "Background"})

    def look(self):
        for node in self._cluster.items(NODES):
            name, spec = node["metadata"]["name"], node["spec"]
            self._history.add("found", host=name, closed=spec.get("unschedulable", False))
            if marks := [*spec.get("taints", ()), *node["metadata"].get("annotations", ())]:
                self._history.add("leftover", host=name, text=f"the node has {marks}")
        for service in self._cluster.items(DEPLOYMENTS):
            self._history.add("leftover", text=f"{service['metadata']['name']}: {service['spec']['replicas']} replicas")

    def _report(self, name, **status):
        def sent():
            with suppress(*OUTAGE):
                self._cluster.set_node_status(name, **status)
                return True
            return self._done.is_set()

        self._reports.submit(wait_for, sent, "the API server", timeout=300)

    def _follow(self, path, version, note):
        while not self._done.is_set():
            with suppress(*OUTAGE):
                for event in self._cluster.watch(path, version):
                    if event["type"] == "ERROR":
                        break
                    version = event["object"]["metadata"]["resourceVersion"]
                    note(event["object"], event["type"] == "DELETED")
            time.sleep(0.1)

    def _note_node(self, node, _deleted):
        name, closed = node["metadata"]["name"], node["spec"].get("unschedulable", False)
        if closed != self._closed[name]:
            self._closed[name] = closed
            self._history.add("closed" if closed else "opened", host=name)

    def _note_pod(self, pod, deleted):
        metadata, phase = pod["metadata"], pod["status"]["phase"]
        if "nodeName" not in pod["spec"]:
            return
        job, run = metadata["labels"]["app"], metadata["name"]
        states = {
            "started": True,
            "ready": is_ready(pod),
            "completed": phase == "Succeeded",
            "stopped": phase != "Succeeded" and (deleted or "deletionTimestamp" in metadata),
            "ended": deleted or phase in ("Succeeded", "Failed"),
        }
        for what, holds in states.items():
            if holds and self._is_news(run, what):
                self._history.add(what, host=pod["spec"]["nodeName"], job=job, run=run)
        token = metadata.get("annotations", {}).get("gpufleet.io/checkpoint-request")
        if token and is_ready(pod) and self._is_news(run, token):
            self._save_checkpoint(job, token)

    def _is_news(self, *fact):
        known = fact in self._seen
        self._seen.add(fact)
        return not known

    def _save_checkpoint(self, job, token):
        folder = self._checkpoints / job
        folder.mkdir(exist_ok=True)
        (folder / "weights").write_text(token)
        self._history.add("checkpointed", job=job)
        manifest = {"token": token, "files": {"weights": hashlib.sha256(token.encode()).hexdigest()}}
        (folder / "gpufleet-checkpoint.json").write_text(json.dumps(manifest))
