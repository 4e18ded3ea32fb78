"""A Kubernetes cluster for tests: the real control plane, with a thread in place of the kubelets."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import pytest
import urllib3

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.scheduler_settings import SchedulerPolicy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.schedulers import connect
from tests.lab.control_plane import ControlPlane, RefusedError
from tests.lab.processes import lab_folder, wait_for

NODES = "/api/v1/nodes"
PODS = "/api/v1/namespaces/default/pods"
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
AUTOSCALERS = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers"
EVENTS = "/api/v1/namespaces/default/events"
CLAIMS = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims"
SLICES = "/apis/resource.k8s.io/v1/resourceslices"
APPS = [f"/apis/apps/v1/namespaces/default/{kind}" for kind in ("replicasets", "statefulsets", "daemonsets")]
# What a client meets while the API server restarts.
OUTAGE = (RefusedError, urllib3.exceptions.HTTPError)

_IGNORE_EVICTION = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}
OUTLIVES_EVICTION = {"backoffLimit": 0, "podFailurePolicy": {"rules": [_IGNORE_EVICTION]}}


def pod_template(gpus=8, node=None, labels=None, annotations=None, container=None, **spec):
    """`gpus` is a count or a mapping of resources. With `node`, the scheduler is told to choose that one."""
    limits = gpus if isinstance(gpus, dict) else {"nvidia.com/gpu": gpus}
    containers = [{"name": "main", "image": "none", "resources": {"limits": limits}, **(container or {})}]
    selector = {"nodeSelector": {"kubernetes.io/hostname": node}} if node else {}
    return {
        "metadata": {"labels": labels or {}, "annotations": annotations or {}},
        "spec": {"containers": containers, **selector, **spec},
    }


def declare(kind, **more):
    return {f"gpufleet.io/{key}": value for key, value in {"class": kind, **more}.items()}


def scheduler_for(kubeconfig, **settings):
    return connect(SchedulerPolicy(scheduler="kubernetes", kubeconfig=str(kubeconfig), **settings))


def work_on(scheduler, node):
    [workload] = scheduler.survey([node])[node].work
    return workload


def is_ready(pod):
    conditions = {condition["type"]: condition["status"] for condition in pod["status"].get("conditions", ())}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


class Kubelets(threading.Thread):
    """Starts the pods that are bound to a node and ends those that are deleted, unless a test turns either off."""

    def __init__(self, cluster, every=0.1):
        super().__init__(daemon=True)
        self._cluster, self._every, self._done = cluster, every, threading.Event()
        self.starting = self.stopping = True

    def run(self):
        while not self._done.wait(self._every):
            with suppress(*OUTAGE):
                for pod in self._cluster.pods():
                    with suppress(RefusedError):  # It changed or went since the list.
                        self._tend(pod)

    def stop(self):
        self._done.set()
        self.join()

    def _tend(self, pod):
        name, version = pod["metadata"]["name"], {"resourceVersion": pod["metadata"]["resourceVersion"]}
        if "deletionTimestamp" in pod["metadata"]:
            if self.stopping:
                self._cluster.set_pod_status(name, "Failed", metadata=version)
                now = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
                self._cluster.send("DELETE", f"{PODS}/{name}", now)
        elif self.starting and pod["status"]["phase"] == "Pending" and "nodeName" in pod["spec"]:
            self._cluster.set_pod_status(name, "Running", ready=True, metadata=version)


class Cluster(ControlPlane):
    """An administrator's helpers. Pods and their controllers live in the namespace `default`."""

    @property
    def variables(self):
        """What an inventory says to use this cluster."""
        return {"gpufleet_scheduler": "kubernetes", "gpufleet_kubeconfig": str(self.kubeconfig)}

    def add_node(self, name, gpus=8, labels=None, address=None):
        resources = gpus if isinstance(gpus, dict) else {"nvidia.com/gpu": gpus}
        status = {
            "capacity": {"cpu": "64", "memory": "512Gi", "pods": "110", **resources},
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": address}] if address else [],
            "nodeInfo": {"bootID": str(uuid.uuid4())},
        }
        metadata = {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}}
        return self.send("POST", NODES, {"metadata": metadata, "status": status})

    def add_nodes(self, *names):
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(self.add_node, names))

    def node(self, name):
        return self.send("GET", f"{NODES}/{name}")

    def closed(self, name):
        return self.node(name)["spec"].get("unschedulable", False)

    def cordon(self, name):
        self.send("PATCH", f"{NODES}/{name}", {"spec": {"unschedulable": True}})

    def uncordon(self, name):
        self.send("PATCH", f"{NODES}/{name}", {"spec": {"unschedulable": None}})

    def set_node_status(self, name, **status):
        self.send("PATCH", f"{NODES}/{name}/status", {"status": status})

    def create_pod(self, name, owner=None, **template):
        """Create a pod and do not wait. `owner` is the kind of a controller that the lab does not run."""
        pod = pod_template(**template)
        pod["metadata"]["name"] = name
        if owner:
            reference = {"apiVersion": "lab.test/v1", "kind": owner, "name": "owner", "uid": "1", "controller": True}
            pod["metadata"]["ownerReferences"] = [reference]
        return self.send("POST", PODS, pod)

    def run_pod(self, name, **template):
        """Create a pod, wait until it is ready, and return the node that it runs on."""
        self.create_pod(name, **template)
        wait_for(lambda: is_ready(self.pod(name)), f"pod {name} to be ready")
        return self.pod(name)["spec"]["nodeName"]

    def finish_pod(self, name):
        self.set_pod_status(name, "Succeeded")

    def set_pod_status(self, name, phase, ready=False, metadata=None):
        status = self.send("GET", f"{PODS}/{name}")["status"]
        conditions = [condition for condition in status.get("conditions", ()) if condition["type"] != "Ready"]
        status = {
            "phase": status["phase"] if status["phase"] == "Succeeded" else phase,
            "startTime": status.get("startTime") or datetime.now(UTC).isoformat(),
            "conditions": [*conditions, {"type": "Ready", "status": str(ready)}],
        }
        self.send("PATCH", f"{PODS}/{name}/status", {"metadata": metadata or {}, "status": status})

    def pod(self, name):
        return self.find(f"{PODS}/{name}")

    def pods(self, app=None):
        return self.items(f"{PODS}?labelSelector=app={app}" if app else PODS)

    def ready_on(self, app):
        """The node of each ready pod of a Deployment or Job."""
        return sorted(pod["spec"]["nodeName"] for pod in self.pods(app) if is_ready(pod))

    @contextmanager
    def ready_counts(self, app):
        """A list that, after the block, holds every count of ready pods that the app went through."""
        start = self.send("GET", f"{PODS}?labelSelector=app={app}")
        ready = {pod["metadata"]["uid"]: is_ready(pod) for pod in start["items"]}
        counts = [sum(ready.values())]
        yield counts
        version = start["metadata"]["resourceVersion"]
        for change in self.changes(f"{PODS}?labelSelector=app={app}&resourceVersion={version}"):
            ready[change["object"]["metadata"]["uid"]] = change["type"] != "DELETED" and is_ready(change["object"])
            counts.append(sum(ready.values()))

    def run_deployment(self, name, replicas=1, path=DEPLOYMENTS, **template):
        spec = {"selector": {"matchLabels": {"app": name}}} | ({} if "daemonsets" in path else {"replicas": replicas})
        return self._run(path, name, replicas, spec, template)

    def run_job(self, name, ranks=1, job=None, **template):
        spec = {"parallelism": ranks, "completions": ranks, **(job or {})}
        return self._run(JOBS, name, ranks, spec, {"restartPolicy": "Never", **template})

    def add_budget(self, name, app, **spec):
        """Add a disruption budget, and wait until it has counted the ready pods."""
        selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": [app]}]}
        self.send("POST", BUDGETS, {"metadata": {"name": name}, "spec": {"selector": selector, **spec}})
        self.await_budget(name, len(self.ready_on(app)))

    def await_budget(self, name, healthy):
        wait_for(lambda: self.find(f"{BUDGETS}/{name}")["status"]["currentHealthy"] == healthy, f"budget {name}")

    def reset(self):
        """Remove every node and workload."""
        now = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}

        def is_empty():
            paths = (AUTOSCALERS, DEPLOYMENTS, *APPS, JOBS, BUDGETS, PODS, CLAIMS, SLICES, NODES, EVENTS)
            return not [self.send("DELETE", path, now) for path in paths if self.items(f"{path}?limit=1")]

        wait_for(is_empty, "the cluster to be empty")

    def _run(self, path, name, count, spec, template):
        template = pod_template(**{**template, "labels": {"app": name, **template.get("labels", {})}})
        self.send("POST", path, {"metadata": {"name": name}, "spec": {**spec, "template": template}})
        wait_for(lambda: len(self.ready_on(name)) == count, f"the pods of {name} to be ready")
        return self.ready_on(name)


@pytest.fixture(scope="session")
def control_plane():
    with lab_folder("kubernetes") as folder, Cluster(folder) as cluster:
        cluster.start()
        yield cluster


@pytest.fixture
def cluster(control_plane):
    """A cluster with no nodes and no work."""
    control_plane.reset()
    control_plane.kubelets = Kubelets(control_plane)
    control_plane.kubelets.start()
    yield control_plane
    control_plane.kubelets.stop()


@pytest.fixture
def kubernetes(cluster):
    """The product's scheduler, on a cluster with the nodes a, b and c."""
    cluster.add_nodes("a", "b", "c")
    return scheduler_for(cluster.kubeconfig)
