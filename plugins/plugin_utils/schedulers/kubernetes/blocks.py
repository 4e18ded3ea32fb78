"""Our block on a node: a cordon, a taint, and an annotation that says why, and whether the cordon is ours."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ...core.errors import SchedulerError
from .api import MANAGER, Api, Json, NoAnswerError, annotations, is_name, record, setters, written
from .credentials import CONNECTIONS

NODES = "/api/v1/nodes"
TAINT = "gpufleet.io/repair"
CORDON = "node.kubernetes.io/unschedulable"
PROBATION = "gpufleet.io/probation"
BLOCK = "gpufleet.io/block"
# Past this many nodes, one list is cheaper than reading each.
LIST_ABOVE = 50
LONGEST_REASON = 1000


def no_such_node(name: str) -> str:
    return f"Kubernetes has no node named {name}. If it has another name there, set gpufleet_node_name."


def block(api: Api, reasons: Mapping[str, str]) -> dict[str, str]:
    listed = api.items(NODES) if len(reasons) > LIST_ABOVE else ()
    known = {node["metadata"]["name"]: node for node in listed if node["metadata"]["name"] in reasons}
    outage = ""

    def failure(name: str) -> str:
        nonlocal outage
        if outage:  # Or each remaining node would wait out its own timeout.
            return outage
        change = partial(_blocked, reason=reasons[name][:LONGEST_REASON])
        try:
            found = is_name(name) and api.update(f"{NODES}/{name}", change, known.get(name))
        except SchedulerError as error:
            if isinstance(error, NoAnswerError):
                outage = str(error)
            return str(error)
        return "" if found else no_such_node(name)

    with ThreadPoolExecutor(CONNECTIONS) as threads:
        return {name: cause for name, cause in zip(reasons, threads.map(failure, reasons), strict=True) if cause}


def unblock(api: Api, name: str) -> None:
    if not (is_name(name) and api.update(f"{NODES}/{name}", _unblocked)):
        raise SchedulerError(no_such_node(name))


def is_cordoned(node: Json) -> bool:
    return bool(node["spec"].get("unschedulable"))


def has_our_block(node: Json) -> bool:
    return BLOCK in annotations(node) or _has_our_taint(node)


def their_block(node: Json, usual_taints: Collection[str]) -> str:
    """Other people's cordon and taints, in words. Kubernetes' own taints only repeat the node's conditions."""
    words = []
    if is_cordoned(node) and not _cordon_is_ours(node):
        words.append(" by ".join(["cordoned", *setters(node, "unschedulable")[:1]]))
    for taint in _other_taints(node):
        usual = taint["key"].startswith(("node.kubernetes.io/", PROBATION)) or taint["key"] in usual_taints
        if not usual and taint["effect"] != "PreferNoSchedule":
            words.append(f"tainted {taint['key']}:{taint['effect']}")
    return ", ".join(words)


def _blocked(node: Json, reason: str) -> Json | None:
    ours = {"reason": reason, "cordon": _cordon_is_ours(node) or not is_cordoned(node)}
    if is_cordoned(node) and _has_our_taint(node) and record(node, BLOCK) == ours:
        return None
    taints = [*_other_taints(node), {"key": TAINT, "effect": "NoSchedule"}]
    return {"metadata": {"annotations": {BLOCK: written(ours)}}, "spec": {"unschedulable": True, "taints": taints}}


def _unblocked(node: Json) -> Json | None:
    if not has_our_block(node):
        return None
    uncordon = {"unschedulable": None} if _cordon_is_ours(node) else {}
    return {"metadata": {"annotations": {BLOCK: None}}, "spec": {"taints": _other_taints(node), **uncordon}}


def _cordon_is_ours(node: Json) -> bool:
    # A person may have lifted our cordon and set their own since we wrote the annotation.
    return record(node, BLOCK).get("cordon") is True and set(setters(node, "unschedulable")) <= {MANAGER}


def _has_our_taint(node: Json) -> bool:
    return any(taint["key"] == TAINT for taint in node["spec"].get("taints", ()))


def _other_taints(node: Json) -> list[Json]:
    return [taint for taint in node["spec"].get("taints", ()) if taint["key"] != TAINT]
