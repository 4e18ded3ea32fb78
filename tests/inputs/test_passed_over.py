"""Inventories of which Ansible reads only a part."""

import json
import sys

from ansible.utils.display import Display

from tests.site import Site

ASKS = "gpufleet_automatic: false\n"
YAML = f"gpus:\n  hosts:\n    a:\n  vars:\n    {ASKS}"
INI = "[gpus:vars]\ngpufleet_automatic=false\n[gpus]\na\n"
LINE, AGAIN = "a gpufleet_automatic", "gpufleet_automatic=true"
CONSENT, CONSENTS = "gpufleet_consent=%s", "{'xid_79': [], 'xid_79': ['reboot']}"
MERGED = "g:\n  hosts:\n    a: &a {gpufleet_pool: one}\n    b: {<<: *a, gpufleet_pool: two}\n"
NODES = {
    "plugin": "gpufleet.repair.nodes",
    "scheduler": "command",
    "scheduler_command": ["sh", "-c", """echo '{"nodes": [{"name": "b"}]}'"""],
}

# What is added to an inventory of the host GPU-1.example.org, and what the message says. A key `-e` is that option.
CASES = {
    "YAML with a BOM and CRLF": ("more.yml", YAML.replace("\n", "\r\n").encode("utf-8-sig"), None),
    "INI with CRLF": ("more", INI.replace("\n", "\r\n"), None),
    "anchors at the top": ("more.yml", "defaults: &defaults {ansible_user: ops}\n", None),
    "the file of a former host": ("host_vars/gpu-2.yml", ASKS, None),
    "a backup": ("group_vars/all.yml.bak", ASKS, None),
    "the file of a host": ("host_vars/GPU-1.example.org.yml", ASKS, None),
    "another role's key twice": ("group_vars/all.yml", "ntp: a\nntp: b\n", None),
    "a merge key": ("more.yml", MERGED, None),
    "an anchor in a group": ("more.yml", "g:\n  common: &c {ansible_user: ops}\n  hosts: {a: *c}\n", None),
    "a provider's tasks": ("reprovision/start.yml", "- name: Start\n  debug: {var: gpufleet_pool}\n", None),
    "only comments": ("later.yml", "---\n# None yet.\n", None),
    "INI: the same value twice": ("more", INI + "a gpufleet_pool=one\na gpufleet_pool='one'\n", None),
    "INI: two groups": ("more", INI + "[all:vars]\ngpufleet_automatic=true\n", None),
    "INI: a range, and one host of it": ("more", "a[1:3] gpufleet_pool=one\na2 gpufleet_pool=two\n", None),
    "INI: a host, and a range over it": ("more", "a2 gpufleet_pool=two\na[1:3] gpufleet_pool=one\n", "twice for a2"),
    "INI: False and false": ("more", f"{LINE}=False\n{LINE}=false\n", None),
    "INI: an IPv6 address": ("more", "[gpus]\n[2001:db8::1]:22 gpufleet_pool=one\n", None),
    "INI: in a comment or in quotes": ("more", f"; {LINE}=1\n{LINE}=0 note='b {AGAIN}' # {AGAIN}\n", None),
    "INI: twice in a section": ("more", INI.replace("[gpus]", f"{AGAIN}\n[gpus]"), "[gpus:vars], on lines 2 and 3"),
    "INI: a section twice": ("more.ini", f"{INI}[gpus:vars] # more\r\n gpufleet_automatic = true\r\n", "lines 2 and 6"),
    "INI: twice on a line": ("more", f"{LINE}=false\t{AGAIN}\n", "gpufleet_automatic is set twice for a, on line 1"),
    "INI: the same at the next gate": ("more", f"{LINE}=false\t{AGAIN}\n", "set twice"),
    "INI: a host twice": ("more", f"{LINE}=false\n[gpus]\na {AGAIN}\n", "lines 1 and 3"),
    "INI: a secret twice": ("more", "a gpufleet_bmc_password=s3cret gpufleet_bmc_password=s3cret2\n", "twice"),
    "INI: a key twice": ("more", f"[all:vars]\n{CONSENT % CONSENTS}\n", "gpufleet_consent on line 2 has one key twice"),
    "INI: a key twice on a host": ("more", "a " + CONSENT % json.dumps(CONSENTS), "has one key twice"),
    "a list of variables": ("more.yml", f"- {ASKS}", "cannot read the inventory"),
    "a merge key, and a key twice": ("more.yml", MERGED + "    a:\n", "takes only the last"),
    "a tab": ("more.yml", YAML.replace("    gpu", "\tgpu"), "Tabs are usually invalid"),
    "UTF-16": ("more.yml", YAML.encode("utf-16"), "Save it as UTF-8"),
    "INI with a BOM": ("more", INI.encode("utf-8-sig"), "without a BOM"),
    "a BOM before a host": ("more", "a\n".encode("utf-8-sig"), "has a BOM"),
    "a no-break space": ("more", "a\xa0gpufleet_automatic=false\n", "no-break space"),
    "a colon in INI": ("more", "[all:vars]\ngpufleet_bmc_password: s3cret\n", "Expected key=value"),
    "no vars": ("more.yml", YAML.replace("  vars:\n  ", ""), "Skipping key (gpufleet_automatic)"),
    "var for vars": ("more.yml", YAML.replace("vars", "var"), "unexpected key (var)"),
    "no indent": ("more.yml", ASKS, "not a valid group"),
    "a variable among the hosts": ("more", "[gpus]\ngpufleet_automatic=false\n", "takes gpufleet_automatic for a host"),
    "a key twice": ("group_vars/all.yml", ASKS + "gpufleet_automatic: true\n", "all.yml:2"),
    "a host twice": ("more.yml", "g:\n  hosts:\n    a: {gpufleet_automatic: no}\n    a:\n", "takes only the last"),
    "a host's short name": ("host_vars/gpu-1.yml", ASKS, "Name it GPU-1.example.org.yml"),
    "saved by Notepad": ("group_vars/all.yml.txt", ASKS, "Name it all.yml"),
    "a colon after -e": ("-e", ASKS, "not NAME=VALUE"),
    "a space after -e": ("-e", "gpufleet_cooldown=1h 30m", "not NAME=VALUE"),
}

# Ansible takes over the process that uses it, so one process of its own reads them all.
READ_EACH = """
import json, sys
from ansible import context
from ansible.utils.display import Display
from ansible.utils.vars import load_extra_vars
from gpufleet import inventory as ours

nodes, *cases = json.loads(sys.argv[1])
print(json.dumps(ours.store_setting([nodes], ["gpufleet_store=named"])))
import ansible_collections.gpufleet.repair.plugins.module_utils.checks.tools

ours.init_plugin_loader()
for folder, extra in cases:
    Display()._warns.clear()
    vars(load_extra_vars).clear()
    context.CLIARGS, loader = {"extra_vars": extra}, ours.DataLoader()
    inventory = ours.InventoryManager(loader, [folder])
    ours.VariableManager(loader, inventory).get_vars(host=inventory.get_hosts()[0])
    try:
        print(json.dumps(ours.require_whole_inventory(inventory, loader)))
    except ours.InputError as error:
        print(json.dumps(str(error)))
"""


def test_ansible_still_keeps_its_warnings_where_they_are_read():
    Display().warning("A warning for the test.")
    kept = [warning.strip() for warning in getattr(Display(), "_warns", ())]
    assert "[WARNING]: A warning for the test." in kept, "passed_over.py needs another way to learn of them"


def test_a_part_that_ansible_passes_over_is_refused(tmp_path):
    (nodes := tmp_path / "nodes.yml").write_text(json.dumps(NODES))
    runs = [str(nodes)]
    for number, (name, content, _) in enumerate(CASES.values()):
        (file := tmp_path / str(number) / name).parent.mkdir(parents=True)
        (tmp_path / f"{number}/hosts").write_text("GPU-1.example.org\n")
        if name != "-e":
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        runs.append((str(tmp_path / str(number)), [content] if name == "-e" else []))

    said = Site(tmp_path, {}).run(sys.executable, "-c", READ_EACH, json.dumps(runs)).stdout

    store, *answers = map(json.loads, said.splitlines())
    assert store == "named", "the command reads an inventory of the scheduler's nodes, and can import afterwards"
    for (case, (_, _, message)), answer in zip(CASES.items(), answers, strict=True):
        assert message in (answer or "") if message else answer is None, (case, answer)
    assert "s3cret" not in said
