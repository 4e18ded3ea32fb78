import json

import pytest
import yaml

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.doctor import scheduler
from ansible_collections.gpufleet.repair.plugins.plugin_utils.doctor.controller import check_store
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store
from tests.lab.kubernetes import APPS
from tests.lab.postgres import PASSWORD
from tests.operations.fleet import Fleet
from tests.operations.receiver import TOKEN
from tests.site import ROOT, Site


def problems(site):
    """Each check's problems, by the hosts that have them."""
    out = site.gpufleet("doctor", "--json", status=1).stdout
    found = [finding for finding in json.loads(out)["findings"] if finding["level"] == "problem"]
    assert all(finding["fix"] for finding in found)
    assert TOKEN not in out
    return {(finding["check"], *finding["hosts"]): finding["summary"] for finding in found}


def test_a_sound_site_passes_and_is_left_as_it_was(tmp_path, receiver):
    site = Site.standin(tmp_path, mode="approve", notify=receiver.url(), checkpoint_dirs=["/mnt/checkpoints"])
    mounts = [host.mount("/mnt/checkpoints") for host in site.hardware.values()]
    touched = [mount.stat().st_mtime_ns for mount in mounts]
    out = site.gpufleet("doctor").stdout
    assert "Every probe answers. (node-1, node-2)" in out
    assert "Problems: 0. Warnings: 0." in out
    assert not (tmp_path / "store").exists()
    assert site.scheduler.journal == receiver.messages == []
    assert [mount.stat().st_mtime_ns for mount in mounts] == touched


def test_each_fault_is_found_once_with_the_hosts_that_have_it(tmp_path):
    (tmp_path / "file").touch()
    site = Site.standin(tmp_path, hosts=5, mode="approve", notify=f"nosuch://{TOKEN}", log_dir=f"{tmp_path}/file/logs")
    for host in ("node-1", "node-2"):
        site.hardware[host].set_nvml(cuda=False)
        site.set(host, node_name=f"other-{host}")
    site.hardware["node-3"].fail_path("/sys/bus/pci/devices")
    site.set("node-1", checkpoint_dirs="/mnt/nosuch")
    site.set("node-3", reboot_command="nosuch", migrate_tasks="nowhere")
    site.hosts["node-4"]["ansible_python_interpreter"] = "/nosuch/python"
    site.set("node-5", mood="approve")

    found = problems(site)
    assert "There is no libcuda.so.1" in found.pop(("tests", "node-1", "node-2"))
    assert "said nothing of HOST" in found.pop(("nodes", "node-1", "node-2"))
    assert "The checkpoint folder /mnt/nosuch" in found.pop(("probes", "node-1"))
    assert "The probe pci has no answer" in found.pop(("probes", "node-3"))
    assert "no program 'nosuch'" in found.pop(("privileges", "node-3"))
    assert "has no start.yml or poll.yml" in found.pop(("providers", "node-3"))
    assert "/nosuch/python" in found.pop(("ssh", "node-4"))
    assert "Did you mean gpufleet_mode?" in found.pop(("policy", "node-5"))
    assert "is not a folder" in found.pop(("logs",))
    assert "URL 1 of gpufleet_notify" in found.pop(("notify",))
    assert found == {}


def test_the_playbook_fails_on_a_problem(tmp_path):
    site = Site.standin(tmp_path, hosts=1, store=str(tmp_path / "inventory.json"))
    site.scheduler.stop_answering()
    out = site.playbook("doctor", status=2).stdout
    assert "problem, store: " in out
    assert "To fix it: Check gpufleet_scheduler_command." in out


def test_the_rights_that_are_checked_are_those_of_the_shipped_role():
    [role] = [
        thing
        for thing in yaml.safe_load_all((ROOT / "deploy/rbac.yml").read_text())
        if (thing["kind"], thing["metadata"]["name"]) == ("ClusterRole", "gpufleet-act")
    ]
    granted = {
        (g, r, v) for rule in role["rules"] for g in rule["apiGroups"] for r in rule["resources"] for v in rule["verbs"]
    }
    assert {*scheduler.KUBERNETES_RIGHTS, *scheduler.QUEUE_RIGHTS, *scheduler.FORCE_RIGHTS} == granted


def scheduler_findings(variables, host="node-1"):
    found = scheduler.check_scheduler({host: read_policy({"gpufleet_mode": "approve", **variables})})
    return [f"{finding.level}: {finding.summary}" for finding in found if finding.level != "ok"]


@pytest.mark.lab
def test_a_kubernetes_account_that_can_only_observe(cluster, tmp_path):
    cluster.add_node("node-1")
    assert scheduler_findings(cluster.variables) == []
    canary = {"gpufleet_canary_command": "true", "gpufleet_canary_image": "none", "gpufleet_canary_namespace": "other"}
    assert "may not create pods in other" in scheduler_findings(cluster.variables | canary)[0]
    cluster.kubectl("create", "serviceaccount", "observer")
    cluster.kubectl(
        "create", "clusterrolebinding", "o", "--clusterrole=gpufleet-observe", "--serviceaccount=default:observer"
    )
    token = cluster.kubectl("create", "token", "observer").strip()
    observer = {
        **cluster.variables,
        "gpufleet_kubeconfig": str(cluster.write_kubeconfig(tmp_path / "k", {"token": token})),
    }
    [finding] = scheduler_findings(observer)
    assert finding.startswith("problem: The account may not get nodes, patch nodes")
    assert scheduler_findings({**observer, "gpufleet_mode": "observe"}) == [finding.replace("problem", "warning")]

    cluster.run_deployment("nvidia-driver", path=APPS[-1], gpus=0)
    cluster.run_deployment("nvidia-plugin", path=APPS[-1], gpus=0, tolerations=[{"operator": "Exists"}])
    assert scheduler_findings(cluster.variables) == [
        "warning: A pod of nvidia-driver that a repair removes cannot return to the closed node."
    ]


@pytest.mark.lab
def test_a_slurm_account_that_cannot_drain(slurm):
    assert scheduler_findings(slurm.variables) == []
    prefix = [
        *slurm.variables["gpufleet_slurm_prefix"],
        "setpriv",
        "--reuid=nobody",
        "--regid=nogroup",
        "--clear-groups",
    ]
    assert scheduler_findings({**slurm.variables, "gpufleet_slurm_prefix": prefix}) == [
        "problem: The account may not drain nodes as nobody, which repairs need."
    ]


@pytest.mark.lab
def test_postgresql_that_is_empty_read_only_or_down(postgres, postgres_url):
    def finding(url):
        [only] = check_store(Store(url, read_only=True))
        assert PASSWORD not in only.summary
        return f"{only.level}: {only.summary}"

    assert finding(postgres_url) == finding(postgres_url)
    assert finding(postgres_url).endswith("awaits a sweep.")
    Fleet(postgres_url).sweep()
    assert finding(postgres_url).endswith("knows 3 hosts.")
    assert "is read-only" in finding(f"{postgres_url}?options=-cdefault_transaction_read_only%3Don")
    postgres.stop()
    assert finding(postgres_url).startswith("problem")


@pytest.mark.lab
def test_a_host_that_is_down_and_a_bmc_of_another_machine(tmp_path, ssh_hosts, bmc):
    sound, miswired, *down = hosts = ssh_hosts(4)
    lab = bmc(sound)
    variables = {host.name: host.variables | (lab.variables if host in (sound, miswired) else {}) for host in hosts}
    for host in down:
        host.power_off()
    assert set(problems(Site(tmp_path, variables))) == {("bmc", "node-2"), ("ssh", "node-3", "node-4")}
    assert lab.resets == []
