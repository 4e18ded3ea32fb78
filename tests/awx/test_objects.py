"""That what deploy/awx gives a job is what the collection expects."""

import re

import pytest
import yaml

from ansible_collections.gpufleet.repair.plugins.action.order import ORDERS
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.actions import Action
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import is_policy_variable, read_policy
from tests.awx.api import CHECKS, JOB_PROMPTS, WORKFLOW_PROMPTS, WRITABLE, check_survey
from tests.awx.objects import DEPLOY, inject, load, questions
from tests.site import ROOT, Site

TEMPLATES = {template["name"].removeprefix("gpufleet "): template for template in load("job_templates")}


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_takes_only_its_survey_and_its_playbook_reads_each_field(name):
    template, asked = TEMPLATES[name], questions(name)
    (play,) = yaml.safe_load((DEPLOY / "playbooks" / template["playbook"]).read_text())
    playbook = play["ansible.builtin.import_playbook"].removeprefix("gpufleet.repair.")
    read = set(re.findall(r"\w+", (ROOT / f"playbooks/{playbook}.yml").read_text()))

    assert {prompt: template[prompt] for prompt in JOB_PROMPTS} == dict.fromkeys(JOB_PROMPTS, False)
    assert template.get("survey_enabled", False) is bool(asked)
    assert set(asked) <= read
    # A survey's answer would win over a credential, and over the policy.
    assert set(filter(is_policy_variable, asked)) <= {"gpufleet_hosts"}
    # Each slice would give the same order again, or find none of the named hosts.
    assert (template["job_slice_count"] > 1) is (name == "sweep")


def test_awx_would_accept_every_object():
    placed = {"project": 1, "inventory": 1}
    templates = [
        {**each, **placed, "playbook": f"deploy/awx/playbooks/{each['playbook']}"} for each in TEMPLATES.values()
    ]
    objects = {"job_templates": templates} | {kind: load(kind) for kind in ("credential_types", "schedules")}
    for kind, bodies in objects.items():
        for body in bodies:
            assert set(body) <= WRITABLE[kind]
            CHECKS[kind](body)
    for survey in load("surveys").values():
        check_survey(survey)
    used = {*load("surveys"), *(schedule["unified_job_template"] for schedule in objects["schedules"])}
    assert used <= {each["name"] for each in (*templates, load("workflow")["template"])}


def test_the_workflow_takes_only_its_survey():
    template = load("workflow")["template"]
    assert {prompt: template[prompt] for prompt in WORKFLOW_PROMPTS} == dict.fromkeys(WORKFLOW_PROMPTS, False)
    assert questions("approve and repair") == questions("approve")


def test_the_surveys_offer_every_order_and_every_action_that_is_asked_for():
    assert questions("order")["order_name"]["choices"] == list(ORDERS)
    assert questions("approve")["approval_action"]["choices"] == [each for each in Action if each is not Action.RMA]


def test_credentials_become_policy_that_records_mask():
    policy = read_policy(
        inject("store", url="postgresql://gpufleet:s3cret@db.example.org/fleet")["extra_vars"]
        | inject("BMC", username="repair", password="s3cret {{ 6 * 7 }}")["extra_vars"]
        | inject("notifications", urls="json://s3cret/a json://s3cret/b", hardware="json://s3cret/c")["extra_vars"]
    )
    assert (policy.bmc_password.get_secret_value(), policy.bmc_ca) == ("s3cret {{ 6 * 7 }}", "")
    assert policy.routes == {"default": ["json://s3cret/a", "json://s3cret/b"], "hardware": ["json://s3cret/c"]}
    assert "s3cret" not in str(policy.in_force())


def test_files_reach_the_job_by_their_paths():
    bmc = inject("BMC", username="repair", password="s3cret", authority="PEM")
    assert (bmc["file"]["template"], bmc["extra_vars"]["gpufleet_bmc_ca"]) == ("PEM", "/runner/env/file")
    assert inject("kubeconfig", kubeconfig="kind: Config") == {
        "file": {"template": "kind: Config"},
        "env": {"KUBECONFIG": "/runner/env/file"},
    }


def test_every_input_is_secret_but_a_name_and_a_certificate():
    fields = [field for each in load("credential_types") for field in each["inputs"]["fields"]]
    assert [field["id"] for field in fields if not field.get("secret")] == ["username", "authority"]


def test_the_execution_environment_gets_the_collection_and_its_python_packages(tmp_path):
    """These are the steps of the image's build that need no registry."""
    site, build, installed = Site(tmp_path, {}), tmp_path / "context/_build", tmp_path / "installed"
    site.run("ansible-builder", "create", "--file", DEPLOY / "execution-environment.yml", "--context", build.parent)
    site.folder, site.env["ANSIBLE_COLLECTIONS_SCAN_SYS_PATH"] = build, "false"
    site.run("ansible-galaxy", "collection", "install", "--offline", "-r", "requirements.yml", "-p", installed)
    site.run("python", "scripts/introspect.py", "introspect", "--write-pip", "found.txt", installed)

    assert (installed / "ansible_collections/gpufleet/repair/playbooks/tasks/publish.yml").exists()
    found = [line.split()[0] for line in (build / "found.txt").read_text().splitlines()]
    assert found == (ROOT / "meta/requirements.txt").read_text().split()
