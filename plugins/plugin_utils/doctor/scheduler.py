"""The checks of a scheduler: that it answers, knows each host, and lets this account do what repairs need."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from ..core.errors import InputError, SchedulerError
from ..core.policy import Policy
from ..schedulers import connect
from .findings import Finding, ok, problem, warning

# What the role gpufleet-act of deploy/rbac.yml grants, as API group, resource and verb.
KUBERNETES_RIGHTS = (
    *(("", resource, verb) for resource in ("nodes", "pods") for verb in ("get", "patch")),
    ("", "pods/eviction", "create"),
    ("", "events", "create"),
    ("policy", "poddisruptionbudgets", "list"),
    ("apps", "deployments", "get"),
    ("apps", "deployments", "patch"),
    ("autoscaling", "horizontalpodautoscalers", "list"),
)
QUEUE_RIGHTS = tuple(("kueue.x-k8s.io", "clusterqueues", verb) for verb in ("get", "patch"))
FORCE_RIGHTS = (("", "pods", "delete"),)
# And deploy/rbac-canary.yml, in the canary's namespace.
CANARY_RIGHTS = tuple(("", "pods", verb) for verb in ("create", "get", "list", "delete"))

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
# What a node needs before its GPUs and RDMA ports can be tested or used.
_NEEDED_DAEMONS = re.compile(r"nvidia|gpu|ofed|rdma|sriov|node-feature-discovery")
_NODES_SAMPLED = 3
_RBAC = "Run kubectl apply -f deploy/rbac.yml, and use that account."
_SETTINGS = {
    "kubernetes": "gpufleet_kubeconfig and gpufleet_kube_context",
    "slurm": "gpufleet_slurm_prefix and gpufleet_slurm_conf",
    "command": "gpufleet_scheduler_command",
}


def check_scheduler(policies: Mapping[str, Policy]) -> Iterator[Finding]:
    """For hosts that share one connection."""
    policy, *_ = policies.values()
    if policy.scheduler == "none":
        found = warning(
            "scheduler", "Quarantine closes nothing without a scheduler.", "Set gpufleet_scheduler, if any."
        )
        yield from map(found.on, policies)
        return
    nodes = {host: each.node_name or host for host, each in policies.items()}
    try:
        views = connect(policy).survey(list(nodes.values()))
        shared = [ok("scheduler", f"The {policy.scheduler} scheduler answers.")]
        shared += _rights(policy, acting=any(each.mode != "observe" for each in policies.values()))
        shared += _stranded_daemons(policy, nodes.values()) if policy.scheduler == "kubernetes" else ()
    except (InputError, SchedulerError) as error:
        yield from map(problem("scheduler", error, f"Check {_SETTINGS[policy.scheduler]}.").on, policies)
        return
    owners: dict[str, str] = {}
    for host, node in nodes.items():
        yield from (finding.on(host) for finding in shared)
        fix = "Set gpufleet_node_name to the host's own name in the scheduler."
        if views[node].error:
            yield problem("nodes", views[node].error, fix).on(host, node)
        elif owners.setdefault(node, host) != host:
            yield problem("nodes", f"It has the same node name as {owners[node]}.", fix).on(host)
        else:
            yield ok("nodes", "The scheduler knows it by its node name.").on(host)


def _rights(policy: Policy, acting: bool) -> Iterator[Finding]:
    lacking = problem if acting else warning
    if policy.scheduler == "kubernetes":
        needed = (*KUBERNETES_RIGHTS, *(QUEUE_RIGHTS if policy.low_priority_queues else ()))
        lacks, fix = _kubernetes_lacks(policy, needed), _RBAC
        if not lacks and _kubernetes_lacks(policy, FORCE_RIGHTS):
            yield warning("scheduler", "The account may not delete pods, so no interrupt can be forced.", _RBAC)
        if policy.canary_command and (for_canary := _kubernetes_lacks(policy, CANARY_RIGHTS, policy.canary_namespace)):
            summary = f"The account may not {for_canary} in {policy.canary_namespace}, which the canary needs."
            yield lacking("scheduler", summary, "Run kubectl apply -f deploy/rbac-canary.yml.")
    elif policy.scheduler == "slurm":
        lacks, fix = _slurm_lacks(policy), "Make it an administrator in sacctmgr, or set gpufleet_slurm_prefix: sudo."
    else:
        return
    if lacks:
        yield lacking("scheduler", f"The account may not {lacks}, which repairs need.", fix)
    else:
        yield ok("scheduler", "The account may close nodes and move work.")


def _stranded_daemons(policy: Policy, nodes: Iterable[str]) -> Iterator[Finding]:
    """Kubernetes lets a DaemonSet past a cordon, but not past our taint."""
    from ..schedulers.kubernetes.api import Api, is_name
    from ..schedulers.kubernetes.blocks import PROBATION, TAINT
    from ..schedulers.kubernetes.pods import controller_of, tolerates

    api, taints = Api(policy), (TAINT, PROBATION) if policy.probation else (TAINT,)
    stranded = {
        owner.name
        for node in islice(filter(is_name, nodes), _NODES_SAMPLED)
        for pod in api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node}")
        if (owner := controller_of(pod)) and owner.kind == "DaemonSet" and _NEEDED_DAEMONS.search(owner.name)
        if not all(tolerates(pod["spec"], taint) for taint in taints)
    }
    if stranded:
        summary = f"A pod of {', '.join(sorted(stranded))} that a repair removes cannot return to the closed node."
        yield warning("scheduler", summary, f"Let each DaemonSet tolerate {' and '.join(taints)}.")


def _kubernetes_lacks(policy: Policy, rights: tuple[tuple[str, str, str], ...], namespace: str = "") -> str:
    from ..schedulers.kubernetes.api import Api  # Slow to import.

    api, lacking = Api(policy), []
    for group, path, verb in rights:
        resource, _, subresource = path.partition("/")
        asked = {"group": group, "resource": resource, "subresource": subresource, "verb": verb, "namespace": namespace}
        # A review is only a question. Kubernetes stores none.
        if not api.send("POST", _REVIEWS, {"spec": {"resourceAttributes": asked}})["status"]["allowed"]:
            lacking.append(f"{verb} {path}")
    return ", ".join(lacking)


def _slurm_lacks(policy: Policy) -> str:
    from ..schedulers.slurm.commands import Commands

    commands = Commands(policy)
    user, settings = commands.run("id", "-un").strip(), commands.run("scontrol", "show", "config")
    if user == "root" or re.search(rf"(?m)^SlurmUser += {re.escape(user)}\(", settings):
        return ""
    if "accounting_storage/slurmdbd" in settings:
        level = commands.run("sacctmgr", "--noheader", "--parsable2", "show", "user", user, "format=AdminLevel")
        if level.strip() == "Administrator":
            return ""
    return f"drain nodes as {user}"
