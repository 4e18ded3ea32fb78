"""What a newcomer installs, and what they run first."""

import json
import os
import shutil
import site as python_site
import subprocess
import sys
import tomllib
import venv

import pytest
import yaml

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from tests.site import ROOT, Site

STATES = [
    "suspect",
    "quarantined",
    "evacuating",
    "awaiting_approval",
    "under_repair",
    "validating",
    "restored",
    "eligible",
]


def test_the_drill_passes_from_the_built_wheel_and_stays_in_its_folder(tmp_path):
    user = Site(tmp_path, {})
    user.run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", ROOT)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    # A new environment that sees the libraries of this one, and not its editable checkout.
    venv.create(environment := tmp_path / "a venv")
    python = environment / "bin/python"
    user.run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(python_site.getsitepackages()[0])
    playbook = environment / "bin/ansible-playbook"
    playbook.write_text(f'#!/bin/sh\nexec "{python}" -m ansible playbook "$@"\n')
    playbook.chmod(0o755)

    (home := tmp_path / "home").mkdir()
    (home / "ansible.cfg").write_text("[defaults]\ninventory = production\nlog_path = leaked.log\n")
    user.folder = home
    user.env.update(HOME=str(home), TMPDIR=str(home), GPUFLEET_STORE=str(home / "real.db"), ANSIBLE_BECOME="true")
    user.env["ANSIBLE_CONFIG"] = str(home / "ansible.cfg")
    assert str(environment) in user.run(python, "-c", "import gpufleet; print(gpufleet.__file__)").stdout

    drills = json.loads(user.run(environment / "bin/gpufleet", "drill", "--json", "--folder", "drill").stdout)["drills"]

    assert [(each["name"], each["passed"], each["states"]) for each in drills] == [
        ("gpu", True, STATES),
        ("rdma", True, STATES),
    ]
    assert sorted(os.listdir(home)) == ["ansible.cfg", "drill"]  # noqa: PTH208


def test_the_molecule_scenario_passes(tmp_path):
    user = Site(tmp_path, {})
    shutil.copytree(ROOT / "extensions/molecule", tmp_path / "molecule")
    done = user.run("molecule", "test")
    assert "All assertions passed" in done.stderr


def test_every_plugin_and_role_renders_in_ansible_doc(tmp_path):
    user = Site(tmp_path, {})
    dump = json.loads(user.run("ansible-doc", "--metadata-dump", "gpufleet.repair").stdout)["all"]
    for kind, folder in {"module": "plugins/action", "filter": "plugins/filter", "role": "roles"}.items():
        names = {f"gpufleet.repair.{path.stem}" for path in (ROOT / folder).glob("[a-z]*")}
        assert names <= dump[kind].keys()
    assert all(entry.get("doc") for entry in dump["module"].values())
    assert all(entry["entry_points"] for entry in dump["role"].values())


def test_a_galaxy_install_needs_the_same_libraries_as_the_wheel():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set((ROOT / "meta/requirements.txt").read_text().split()) < set(wheel["dependencies"])
    oldest = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["requires_ansible"]
    assert f"ansible-core{oldest}" in wheel["dependencies"]
    assert f"ansible-core{oldest}\n" in (ROOT / "deploy/awx/execution-environment.yml").read_text()
    assert yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"] == wheel["version"]


@pytest.mark.parametrize("file", sorted(ROOT.glob("inventories/*/group_vars/all.yml")), ids=lambda file: file.parts[-3])
def test_the_example_inventories_only_observe(file):
    assert read_policy(yaml.safe_load(file.read_text())).mode == "observe"


def test_the_generated_pages_are_current():
    assert subprocess.run([sys.executable, ROOT / "docs/generate.py", "--check"]).returncode == 0, "Run: make docs"
