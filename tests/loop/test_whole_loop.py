"""An Xid on a real SSH host under a real Kubernetes control plane, from the kernel log to the uncordoned node."""

import gzip

import pexpect
import pytest

from tests.site import BIN, ROOT, Site

pytestmark = pytest.mark.lab


@pytest.fixture
def lab(tmp_path, cluster, ssh_hosts):
    faulty, sound = ssh_hosts(2)
    cluster.add_node(faulty.name)
    assert cluster.run_pod("train", gpus=4) == faulty.name
    cluster.add_node(sound.name)
    site = Site(tmp_path, {host.name: dict(host.variables) for host in (faulty, sound)}, cluster.variables)
    return site, faulty, sound


def with_playbooks(site):
    def approve(action):
        site.playbook("approve", "-e", "approval_host=node-1", "-e", f"approval_action={action}")

    return site.sweep, approve


def with_the_command(site):
    return lambda: site.gpufleet("sweep"), lambda action: site.gpufleet("approve", "node-1", action)


@pytest.mark.parametrize("interface", [with_playbooks, with_the_command])
def test_an_xid_goes_from_evidence_to_restored(lab, cluster, interface):
    site, faulty, sound = lab
    site.set(mode="approve")
    sweep, approve = interface(site)
    faulty.hardware.xid(79)

    sweep()
    assert cluster.closed("node-1")
    assert (site.state(), site.state("node-2"), faulty.boots) == ("evacuating", "eligible", 0)
    assert cluster.run_pod("next", gpus=1) == "node-2"

    cluster.finish_pod("train")
    assert "gpufleet approve node-1 reboot" in sweep().stdout
    assert (site.state(), faulty.boots) == ("awaiting_approval", 0)

    approve("reboot")
    sweep()
    assert (site.state(), site.requests(), faulty.boots) == ("validating", ["restore"], 1)
    assert cluster.closed("node-1")

    approve("restore")
    sweep()
    assert (site.state(), faulty.boots, sound.boots) == ("eligible", 1, 0)
    assert not cluster.closed("node-1")
    assert not cluster.node("node-1")["spec"].get("taints")

    story = site.gpufleet("explain", "node-1").stdout
    told = [
        "NVRM: Xid (PCI:0000:18:00): 79",
        faulty.hardware.gpu(0)["uuid"],
        "pod default/train",
        "No new work is placed",
        "approved reboot",
        "Saved its logs",
        f"boot id {faulty.hardware.boot_id}",
        "Passed execution, memory",
        "approved restore",
        "node-1 is eligible",
    ]
    places = [story.index(part) for part in told]
    assert places[2:] == sorted(places[2:])
    (saved,) = (site.folder / "store/logs/node-1").iterdir()
    assert b"Xid (PCI:0000:18:00): 79" in gzip.decompress((saved / "kernel.log.gz").read_bytes())


def test_by_default_nothing_changes_and_the_sweep_says_what_it_would_do(lab, cluster):
    site, faulty, _ = lab
    faulty.hardware.xid(79)

    def everything():
        files = (file for file in faulty.hardware.root.rglob("*") if file.is_file() and file.name != "uptime")
        return cluster.node("node-1"), cluster.pods(), {file: file.read_bytes() for file in files}

    before = everything()
    said = site.sweep().stdout
    assert everything() == before
    assert "Would quarantine it, wait for pod default/train to leave, then reboot" in said
    assert said.count("changed=0") == said.count("changed=")


def test_a_person_at_the_terminal_is_asked_and_an_administrators_cordon_stays(lab, cluster):
    """Hard case 9, and approval through the event handler."""
    site, faulty, _ = lab
    site.set(mode="approve")
    cluster.finish_pod("train")
    cluster.cordon("node-1")
    faulty.hardware.xid(79)

    arguments = ["sweep", "-i", str(site.inventory), "-l", "node-1"]
    terminal = pexpect.spawn(str(BIN / "gpufleet"), arguments, env=site.env, cwd=site.folder, timeout=200)
    for action, boots in (("reboot", 0), ("restore", 1)):
        terminal.expect_exact(f"node-1 asks for {action}")
        terminal.expect_exact("Approve?")
        assert faulty.boots == boots
        terminal.sendline("yes")
    terminal.expect(pexpect.EOF)

    assert (terminal.wait(), site.state(), faulty.boots) == (0, "eligible", 1)
    assert cluster.node("node-1")["spec"] == {"unschedulable": True}


def test_the_command_checks_host_keys_as_ansible_does(tmp_path, ssh_hosts):
    """ansible-runner turns the check off by default."""
    (host,) = ssh_hosts(1)
    variables = {name: value for name, value in host.variables.items() if "host_key_checking" not in name}
    host.known_hosts.write_text("")
    (seen,) = Site(tmp_path, {host.name: variables}).json("sweep")["hosts"]
    assert [fault["fault"] for fault in seen["faults"]] == ["ssh_refused"]


def test_the_galaxy_tarball_sweeps_the_lab(lab, cluster, tmp_path):
    site, faulty, _ = lab
    site.set(mode="approve")
    faulty.hardware.xid(79)
    site.run("ansible-galaxy", "collection", "build", ROOT, "--output-path", tmp_path / "dist")
    (tarball,) = (tmp_path / "dist").iterdir()
    site.run("ansible-galaxy", "collection", "install", "--offline", "--force", tarball, "-p", tmp_path / "collections")
    site.env.update(ANSIBLE_COLLECTIONS_PATH=str(tmp_path / "collections"), ANSIBLE_COLLECTIONS_SCAN_SYS_PATH="false")

    assert str(tmp_path / "collections") in site.sweep("-vv").stdout
    assert cluster.closed("node-1")
