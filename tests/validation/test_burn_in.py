"""`burn_in.yml` and `gpufleet burn-in`, and the burn-in that new hardware gets."""

import os
import signal

from tests.lab.processes import wait_for
from tests.stories.evacuation_rig import approve
from tests.validation.rig import answer, fleet, results

BATCH = "rack 12 {{ é }}"
# It counts its runs, lasts until the test lets it go, and fails the first $1 times.
SOAK = """\
echo >>"$0.runs"
while [ -e "$0.hold" ]; do /bin/sleep 0.1; done
runs=0; while read -r _; do runs=$((runs + 1)); done <"$0.runs"
[ $runs -gt "$1" ] || { echo "parity error in run $runs"; exit 1; }
"""
# The few stages of a sweep that an attempt needs.
FOLLOW = {"gpufleet.repair.burn_in": None, "register": "it", "until": "it is skipped", "retries": 60, "delay": 2}
TRY_AGAIN = [
    {"gpufleet.repair.answer": {"host": "node-2", "action": "reboot", "answer": "approve"}},
    {"gpufleet.repair.plan": None},
    {"gpufleet.repair.save_logs": None},
    {"gpufleet.repair.reboot": None},
    FOLLOW,
]


def ended(host):
    return list(host.root.glob("var/lib/gpufleet/burn-in/*/ending.json"))


def test_a_burn_in_outlives_its_controller_counts_every_attempt_and_ends_in_a_report(tmp_path):
    consent = {"new_hardware": ["restore"]}
    site = fleet(tmp_path, ["", ""], mode="automatic", consent=consent, burn_in="0.01s", suites={"burn_in": "soak"})
    holds = [host.folder / "bin/soak.hold" for host in site.hardware.values()]
    for (name, host), failures, hold in zip(site.hardware.items(), "02", holds, strict=True):
        host.add_command("soak", SOAK)
        site.set(name, test_commands={"soak": ["soak", failures]})
        hold.touch()

    controller = site.start(
        *("ansible-playbook", "-i", site.inventory, "gpufleet.repair.burn_in", "--limit=all"),
        f'-e{{"burn_in_batch": {{"__ansible_unsafe": "{BATCH}"}}}}',
        start_new_session=True,
    )
    try:
        wait_for(lambda: all(hold.with_suffix(".runs").exists() for hold in holds), "the burn-ins to start", 200)
        assert all(site.scheduler.closed(host) for host in site.hosts)
    finally:
        os.killpg(controller.pid, signal.SIGKILL)
        controller.communicate()
        for hold in holds:
            hold.unlink()
    wait_for(lambda: all(map(ended, site.hardware.values())), "the burn-ins to end with no controller")

    site.play("--limit=node-2", tasks=[FOLLOW, *TRY_AGAIN, *TRY_AGAIN])
    report = answer(site, "burn-in", BATCH, "-l", "all")

    first, second = report["hosts"]
    assert (first["verdict"], first["attempts"], first["state"]) == ("accepted", 1, "eligible")
    assert holds[0].with_suffix(".runs").read_text() == "\n", "it was not started again"
    assert (second["verdict"], second["attempts"]) == ("passed after two failures", 3)
    assert ["parity error in run" in failure for failure in second["failures"]] == [True, True]
    assert round(report["speeds"]["NVIDIA H100 80GB HBM3 gemm_TFLOPS"]["median"]) == 680
    assert report["finished"]
    assert (site.requests("node-2"), site.scheduler.closed("node-2")) == (["restore"], True)

    approve(site, "node-2", "restore")
    printed = site.gpufleet("burn-in", BATCH, "-l", "node-2").stdout

    assert f"Batch {BATCH}: 2 accepted." in printed
    assert not site.scheduler.closed("node-2")


def test_the_whole_fleet_is_never_burnt_in_for_want_of_a_limit(tmp_path):
    site = fleet(tmp_path, ["", ""], burn_in="1h")

    assert "Name them with --limit" in site.playbook("burn_in", "-eburn_in_batch=new", status=2).stdout
    assert not site.scheduler.journal


def test_a_swapped_gpu_gets_burn_in_and_closes_the_old_fault(tmp_path):
    """F18."""
    policy = {"mode": "automatic", "consent": {"xid_79": ["restore"]}, "burn_in": "0.01s", "recovery": "0s"}
    site = fleet(tmp_path, [""], gpus=2, **policy)
    host = site.hardware["node-1"]
    site.sweep()
    host.xid(79, gpu=1)
    host.set_gpu(1, lasting=True, lost=True)
    site.sweep()
    host.swap_gpu(1)
    host.boot()

    site.sweep()
    assert site.scheduler.closed("node-1")
    wait_for(lambda: ended(host), "the burn-in to end")
    site.sweep()

    assert (site.state(), site.record().faults, site.scheduler.closed("node-1")) == ("eligible", {}, False)
    assert host.gpu(1)["serial"] in site.store.events("node-1", ["hardware"])[0].summary
    assert {"watch", "bandwidth", "peer_to_peer"} <= {each["test"] for each in results(site, "node-1")}
