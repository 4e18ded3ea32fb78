"""`gpufleet_device_command`."""

from tests.stories.evacuation_rig import approve
from tests.validation.rig import fleet

HOOK = """\
echo "$@" >>"$0.$2"
[ "$2" = node-1 ] || [ "$1" = include ] || { echo "no such pool" >&2; exit 3; }
"""


def test_only_the_faulty_gpu_is_out_until_its_repair_is_allowed(tmp_path):
    (hook := tmp_path / "hook").write_text(HOOK)
    policy = {"mode": "automatic", "consent": {"xid_48": ["restore"]}, "device_command": ["sh", str(hook)]}
    site = fleet(tmp_path, ["", ""], gpus=2, **policy)
    for host in site.hardware.values():
        host.xid(48, gpu=1)
    gpu = site.hardware["node-1"].gpu(1)["uuid"]

    site.sweep()

    assert (tmp_path / "hook.node-1").read_text() == f"exclude node-1 {gpu}\n"
    assert (site.scheduler.closed("node-1"), site.requests()) == (False, ["reset_gpu"])
    assert site.scheduler.closed("node-2"), "where the hook fails, the whole host is closed"
    assert "no such pool" in site.store.events("node-2", ["failure"])[0].summary

    approve(site, "node-1", "reset_gpu")
    site.sweep("--limit=node-1")

    assert site.hardware["node-1"].state["resets"] == [[gpu]]
    assert [entry["event"] for entry in site.scheduler.journal if entry["node"] == "node-1"] == ["blocked", "unblocked"]
    assert (tmp_path / "hook.node-1").read_text() == f"exclude node-1 {gpu}\ninclude node-1 {gpu}\n"
    assert site.state() == "eligible"
