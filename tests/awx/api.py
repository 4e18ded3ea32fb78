"""AWX's API, as far as deploy/awx uses it.

The names and rules are those in AWX's source, shortly after release 24.6.1 (commit e21dd0a093). AWX ignores a field
that it does not know; this refuses it.
"""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from dateutil.rrule import rrulestr
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tests.site import ROOT

TOKEN = "mock-awx-t0ken"


def prompts(*names):
    return {f"ask_{name}_on_launch" for name in names}


# api/serializers.py
WORKFLOW_PROMPTS = prompts("inventory", "labels", "limit", "scm_branch", "skip_tags", "tags", "variables")
JOB_PROMPTS = WORKFLOW_PROMPTS | prompts(
    *("credential", "diff_mode", "execution_environment", "forks", "instance_groups", "job_slice_count", "job_type"),
    *("timeout", "verbosity"),
)
NAMED = {"name", "description"}
TEMPLATE = NAMED | {"extra_vars", "inventory", "limit", "job_tags", "skip_tags", "survey_enabled", "allow_simultaneous"}
WRITABLE = {
    "credential_types": NAMED | {"kind", "inputs", "injectors"},
    "execution_environments": NAMED | {"organization", "image", "credential", "pull"},
    "job_templates": TEMPLATE
    | JOB_PROMPTS
    | {"project", "playbook", "job_type", "forks", "start_at_task", "timeout", "verbosity", "become_enabled"}
    | {"execution_environment", "job_slice_count"},
    "workflow_job_templates": TEMPLATE | WORKFLOW_PROMPTS | {"organization"},
    "workflow_job_template_nodes": {"workflow_job_template", "unified_job_template", "identifier", "extra_data"},
    "schedules": NAMED | {"unified_job_template", "rrule", "enabled", "extra_data"},
}
REFERENCES = {
    "organization": "organizations",
    "project": "projects",
    "inventory": "inventories",
    "execution_environment": "execution_environments",
    "workflow_job_template": "workflow_job_templates",
    "unified_job_template": "job_templates",
}
# main/constants.py
RESERVED_ENVIRONMENT = {
    *("VIRTUAL_ENV", "PATH", "PYTHONPATH", "JOB_ID", "INVENTORY_ID", "INVENTORY_SOURCE_ID", "INVENTORY_UPDATE_ID"),
    *("AD_HOC_COMMAND_ID", "REST_API_URL", "REST_API_TOKEN", "MAX_EVENT_RES", "CALLBACK_QUEUE", "CALLBACK_CONNECTION"),
    *("CACHE", "JOB_CALLBACK_DEBUG", "INVENTORY_HOSTVARS", "AWX_HOST", "PROJECT_REVISION", "SUPERVISOR_CONFIG_PATH"),
}
QUESTION_TYPES = ("text", "textarea", "password", "multiplechoice", "multiselect", "integer", "float")
# main/fields.py
INPUT_KEYS = {"id", "label", "type", "format", "choices", "help_text", "multiline", "secret", "default"}


def render(node, names, **options):
    if isinstance(node, dict):
        return {key: render(value, names, **options) for key, value in node.items()}
    return ImmutableSandboxedEnvironment(**options).from_string(node).render(names)


def check_credential_type(body):
    fields, injectors = body["inputs"]["fields"], body["injectors"]
    ids = [field["id"] for field in fields]
    assert body["kind"] in ("cloud", "net")
    assert set(body["inputs"]) <= {"fields", "required"}
    assert set(body["inputs"]["required"]) <= set(ids)
    assert len({*ids, "tower"}) == len(ids) + 1
    for field in fields:
        assert {"id", "label"} <= set(field) <= INPUT_KEYS
        assert field.setdefault("type", "string") in ("string", "boolean")
    assert set(injectors) <= {"file", "env", "extra_vars"}
    assert set(injectors.get("file", ())) <= {"template"}
    assert not any(name in RESERVED_ENVIRONMENT or name.startswith("ANSIBLE_") for name in injectors.get("env", ()))
    assert all(map(str.isidentifier, [*ids, *injectors.get("env", ()), *injectors.get("extra_vars", ())]))
    tower = SimpleNamespace(**({"filename": "FILE"} if "file" in injectors else {}))
    render(injectors, {**dict.fromkeys(ids, "EXAMPLE"), "tower": tower}, undefined=StrictUndefined)


def check_job_template(body):
    """A playbook is a file of the project that looks like one (main/utils/ansible.py), never a collection's name."""
    assert {"project", "inventory"} <= set(body)
    assert body["job_type"] in ("run", "check")
    assert body["forks"] <= 200
    assert not {"roles", "tasks"} & set(body["playbook"].split("/"))
    assert (ROOT / body["playbook"]).is_file(), "Playbook not found for project."
    assert re.search(r"^[\s-]*(hosts|ansible\.builtin\.import_playbook):", (ROOT / body["playbook"]).read_text(), re.M)


def check_schedule(body):
    assert re.fullmatch(r"DTSTART:\d{8}T\d{6}Z RRULE:\S*INTERVAL=\S+", body["rrule"])
    assert not re.search(r"SECONDLY|COUNT|UNTIL|BYDAY=\d", body["rrule"])
    assert rrulestr(body["rrule"])[0]


def check_execution_environment(body):
    assert body["pull"] in ("always", "missing", "never", "")


def check_survey(body):
    """api/views/__init__.py, JobTemplateSurveySpec"""
    assert [type(body[key]) for key in ("name", "description", "spec")] == [str, str, list]
    assert 0 < len(body["spec"]) == len({question["variable"] for question in body["spec"]})
    for question in body["spec"]:
        assert [type(question[key]) for key in ("question_name", "variable", "required")] == [str, str, bool]
        assert question["type"] in QUESTION_TYPES
        assert all(isinstance(question.get(key, 0), int) for key in ("min", "max"))
        assert isinstance(question.get("default", ""), str)
        if question["type"] == "multiplechoice":
            assert all(isinstance(choice, str) for choice in question["choices"])
            assert question.get("default", question["choices"][0]) in question["choices"]


CHECKS = {
    "credential_types": check_credential_type,
    "execution_environments": check_execution_environment,
    "job_templates": check_job_template,
    "schedules": check_schedule,
}
DEFAULTS = {
    "job_templates": lambda: {"organization": 1, "survey_enabled": False, "summary_fields": {"credentials": []}},
    "workflow_job_template_nodes": lambda: {"success_nodes": []},
    "schedules": lambda: {"enabled": True},
}


class Awx:
    def __init__(self):
        self.objects = {endpoint: {} for endpoint in (*WRITABLE, *REFERENCES.values(), "credentials")}
        self.surveys, self.writes, self._ids = {}, [], count(1)
        self.add("organizations", name="Default")

    def add(self, endpoint, **fields):
        new = {"id": next(self._ids), **DEFAULTS.get(endpoint, dict)(), **fields}
        self.objects[endpoint][new["id"]] = new
        return new

    def named(self, endpoint, name):
        (found,) = (one for one in self.objects[endpoint].values() if name in (one.get("name"), one.get("identifier")))
        return found

    def answer(self, method, url, body):
        endpoint, number, related = re.fullmatch(r"/api/v2/(\w+)/(?:(\d+)/)?(?:(\w+)/)?", url.path).groups()
        one = self.objects[endpoint][int(number)] if number else None
        if method != "GET":
            self.writes.append(f"{method} {endpoint} {related or ''}".strip())
        if related:
            return getattr(self, f"_{related}")(method, one, body)
        if method == "GET":
            found = [each for each in self.objects[endpoint].values() if self._matches(each, url.query)]
            return 200, {"count": len(found), "results": found}
        assert method == ("PATCH" if one else "POST")
        return self._write(endpoint, one, body)

    def _write(self, endpoint, one, body):
        assert set(body) <= WRITABLE[endpoint], f"unknown fields: {set(body) - WRITABLE[endpoint]}"
        assert all(body[field] in self.objects[REFERENCES[field]] for field in body.keys() & REFERENCES.keys())
        CHECKS.get(endpoint, dict)(body)
        body = {field: value.strip() if isinstance(value, str) else value for field, value in body.items()}
        if one:
            one.update(body)
            return 200, one
        return 201, self.add(endpoint, **body)

    def _matches(self, one, query):
        tests = {
            "page_size": lambda value: int(value) <= 200,
            "name__startswith": lambda value: one["name"].startswith(value),
            "organization__name": lambda value: self.objects["organizations"][one["organization"]]["name"] == value,
            "unified_job_template__in": lambda value: str(one["unified_job_template"]) in value.split(","),
        }
        return all(tests[key](value) if key in tests else str(one[key]) == value for key, value in parse_qsl(query))

    def _survey_spec(self, method, template, body):
        if method == "GET":
            return 200, self.surveys.get(template["name"], {})
        check_survey(body)
        self.surveys[template["name"]] = body
        return 200, None

    def _credentials(self, _method, template, body):
        held, credential = template["summary_fields"]["credentials"], self.objects["credentials"][body["id"]]
        if "disassociate" in body:
            held.remove(credential)
        else:
            assert credential["credential_type"] not in [each["credential_type"] for each in held], "one of each type"
            held.append(credential)
        return 204, None

    def _success_nodes(self, _method, node, body):
        node["success_nodes"].append(self.objects["workflow_job_template_nodes"][body["id"]]["id"])
        return 204, None


@contextmanager
def serve(awx):
    """Yields the API's URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length") or 0))
            try:
                status, answer = 401, {"detail": "Authentication credentials were not provided."}
                if self.headers["Authorization"] == f"Bearer {TOKEN}":
                    status, answer = awx.answer(self.command, urlsplit(self.path), json.loads(sent or "null"))
            except Exception as error:
                status, answer = 400, {"detail": repr(error)}
            content = b"" if answer is None else json.dumps(answer).encode()
            self.send_response(status)
            if content:
                self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_PATCH = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/api/v2/"
        finally:
            server.shutdown()
