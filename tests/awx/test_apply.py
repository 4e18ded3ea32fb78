"""deploy/awx/apply.yml, against an API that enforces AWX's rules."""

import json
import os
import shutil

import pytest
import yaml

from tests.awx.api import TOKEN, Awx, serve
from tests.awx.objects import DEPLOY, load
from tests.site import Site

# Each request costs a module's start, so the playbook gets some objects of each kind. test_objects.py checks them all.
SOME = {f"gpufleet {name}" for name in ("store", "sweep", "approve", "approve and repair", "every five minutes")}
SURVEYS = {name: survey for name, survey in load("surveys").items() if name in SOME}


@pytest.fixture
def awx():
    awx = Awx()
    awx.add("projects", name="gpufleet", organization=1)
    awx.add("inventories", name="GPU hosts", organization=1)
    with serve(awx) as awx.url:
        yield awx


@pytest.fixture
def apply(awx, tmp_path):
    site, deploy = Site(tmp_path, {}), shutil.copytree(DEPLOY, tmp_path / "awx")
    site.env["SSL_CERT_FILE"] = os.devnull  # Or each request would first load the public authorities.
    (deploy / "objects/surveys.yml").write_text(yaml.safe_dump(SURVEYS))
    for kind in ("credential_types", "job_templates", "schedules"):
        (deploy / f"objects/{kind}.yml").write_text(yaml.safe_dump([one for one in load(kind) if one["name"] in SOME]))

    def apply(*arguments, token=TOKEN, status=0, **settings):
        site.env["CONTROLLER_OAUTH_TOKEN"] = token
        given = json.dumps({"awx_api": awx.url, "awx_fleet_credentials": ["SSH & sudo"], **settings})
        awx.writes.clear()
        argv = ("ansible-playbook", deploy / "apply.yml", "-e", f"@{DEPLOY}/settings.example.yml", "-e", given)
        done = site.run(*argv, *arguments, status=status)
        assert TOKEN not in done.stdout + done.stderr
        return done.stdout

    return apply


def credentials(awx, template):
    return [each["name"] for each in awx.named("job_templates", template)["summary_fields"]["credentials"]]


def test_from_an_empty_awx_to_one_that_has_drifted(awx, apply):
    assert "credentials: gpufleet store; credentials: SSH & sudo" in apply("-vvv", status=2)
    assert awx.writes == ["POST credential_types"]

    store = awx.named("credential_types", "gpufleet store")["id"]
    awx.add("credentials", name="gpufleet store", organization=1, credential_type=store)
    awx.add("credentials", name="SSH & sudo", organization=1, credential_type="machine")
    own = awx.add("job_templates", name="gpufleet of our own")
    apply()
    sweep, approve = awx.named("job_templates", "gpufleet sweep"), awx.named("job_templates", "gpufleet approve")
    assert (sweep["playbook"], sweep["job_slice_count"]) == ("deploy/awx/playbooks/sweep.yml", 4)
    assert credentials(awx, "gpufleet sweep") == ["gpufleet store", "SSH & sudo"]
    assert credentials(awx, "gpufleet approve") == ["gpufleet store"]
    assert credentials(awx, own["name"]) == []
    assert awx.surveys == SURVEYS
    schedule = awx.named("schedules", "gpufleet every five minutes")
    assert schedule["unified_job_template"] == sweep["id"]
    first, second = (awx.named("workflow_job_template_nodes", name) for name in ("answer", "sweep"))
    assert (first["unified_job_template"], second["unified_job_template"]) == (approve["id"], sweep["id"])
    assert (first["success_nodes"], second["success_nodes"]) == ([second["id"]], [])

    approve["ask_variables_on_launch"], schedule["enabled"] = True, False
    awx.surveys["gpufleet approve"]["spec"].pop()
    other = awx.add("credentials", name="another login", organization=1, credential_type="machine")
    sweep["summary_fields"]["credentials"][1] = other
    changes = {"gpufleet sweep": {"job_slice_count": 4, "forks": 50}, "gpufleet swep": {"forks": 5}}
    assert "names no object here: gpufleet swep." in apply(awx_changes=changes, status=2)
    assert awx.writes == [
        "PATCH job_templates",
        *["POST job_templates credentials"] * 2,
        "POST job_templates survey_spec",
    ], "only what has drifted is written"
    assert (approve["ask_variables_on_launch"], schedule["enabled"]) == (False, False)
    assert credentials(awx, "gpufleet sweep") == ["gpufleet store", "SSH & sudo"]
    assert awx.surveys == SURVEYS


def test_without_a_token_it_says_what_to_set(awx, apply):
    assert "Set CONTROLLER_OAUTH_TOKEN" in apply(token="", status=2)
    assert not awx.writes
