"""Holding Kueue's low-priority ClusterQueues, and putting back what they had."""

from collections.abc import Collection
from urllib.parse import quote

from ...core.errors import SchedulerError
from .api import Api, Json, annotations

EARLIER = "gpufleet.io/earlier-stop-policy"


def set_admissions(api: Api, queues: Collection[str], paused: bool) -> None:
    if not queues:
        return
    kueue = api.group("kueue.x-k8s.io")
    change = _held if paused else _resumed
    missing = [
        name for name in queues if not (kueue and api.update(f"{kueue}/clusterqueues/{quote(name, '')}", change))
    ]
    if missing and paused:
        why = f"Kueue has no ClusterQueue named {', '.join(missing)}" if kueue else "this cluster has no Kueue"
        raise SchedulerError(f"Cannot pause gpufleet_low_priority_queues: {why}.")


def _held(queue: Json) -> Json | None:
    earlier = queue["spec"].get("stopPolicy", "")
    # A queue that someone else stopped, or started again after us, stays as they left it.
    if earlier not in ("", "None") or EARLIER in annotations(queue):
        return None
    return {"metadata": {"annotations": {EARLIER: earlier}}, "spec": {"stopPolicy": "Hold"}}


def _resumed(queue: Json) -> Json | None:
    if EARLIER not in annotations(queue):
        return None
    earlier = {"stopPolicy": annotations(queue)[EARLIER] or None} if queue["spec"].get("stopPolicy") == "Hold" else {}
    return {"metadata": {"annotations": {EARLIER: None}}, "spec": earlier}
