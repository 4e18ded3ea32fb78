"""As much of MAAS and of OpenStack as the example providers use."""

import json
import re
from urllib.parse import parse_qs, unquote, urlsplit

from tests.site import ROOT

PROVIDERS = ROOT / "examples/providers"


class Maas:
    SECRET = "maas-token-s3cret"

    def __init__(self, hostname="node-1", install=lambda: None):
        self.machine = {"system_id": "4y3h7n", "hostname": hostname, "status_name": "Deployed"}
        self.install, self.calls, self.nonces = install, [], set()

    def variables(self, url):
        return {
            "gpufleet_reprovision_tasks": str(PROVIDERS / "maas"),
            "maas_url": f"{url}/MAAS/",
            "maas_api_key": f"consumer:token:{self.SECRET}",
            "maas_distro_series": "ubuntu/noble",
        }

    def __call__(self, request):
        oauth = dict(re.findall(r'oauth_(\w+)="([^"]*)"', unquote(request.headers["Authorization"])))
        signed = (oauth["signature_method"], oauth["consumer_key"], oauth["token"], oauth["signature"])
        if signed != ("PLAINTEXT", "consumer", "token", f"&{self.SECRET}") or oauth["nonce"] in self.nonces:
            return 401, f"Invalid signature: {oauth['signature']}".encode()
        self.nonces.add(oauth["nonce"])
        url, as_json = urlsplit(request.path), {"Content-Type": "application/json"}
        query = {name: value for name, (value,) in parse_qs(url.query).items()}
        if (request.method, url.path) == ("GET", "/MAAS/api/2.0/machines/"):
            return 200, [self.machine] if query["hostname"] == self.machine["hostname"] else [], as_json
        if (request.method, url.path) != ("POST", "/MAAS/api/2.0/machines/4y3h7n/"):
            return 404, b"Not Found"
        self.calls.append((query["op"], parse_qs(request.body.decode())))
        if query["op"] == "deploy":
            self.install()
        self.machine["status_name"] = {"release": "Ready", "deploy": "Deployed"}[query["op"]]
        return 200, self.machine, as_json


class OpenStack:
    SECRET, TOKEN = "credential-s3cret", "keystone-s3cret"

    def __init__(self, server_id, has_room=True):
        self.server = {"id": server_id, "status": "ACTIVE", "hostId": "first", "OS-EXT-STS:task_state": None}
        self.has_room, self.calls = has_room, []

    def variables(self, url):
        return {
            "gpufleet_migrate_tasks": str(PROVIDERS / "openstack"),
            "openstack_auth_url": f"{url}/v3",
            "openstack_compute_url": f"{url}/v2.1",
            "openstack_credential_id": "repairs",
            "openstack_credential_secret": self.SECRET,
        }

    def __call__(self, request):
        as_json, server = {"Content-Type": "application/json"}, f"/v2.1/servers/{self.server['id']}"
        if request.path == "/v3/auth/tokens":
            given = json.loads(request.body)["auth"]["identity"]["application_credential"]
            right = given == {"id": "repairs", "secret": self.SECRET}
            return (201, {"token": {}}, {"X-Subject-Token": self.TOKEN, **as_json}) if right else (401, {})
        if request.headers["X-Auth-Token"] != self.TOKEN:
            return 401, {}
        if (request.method, request.path) == ("GET", server):
            return 200, {"server": self.server}, as_json
        if (request.method, request.path) != ("POST", f"{server}/action"):
            return 404, {}
        self.calls.append(action := json.loads(request.body))
        if action == {"confirmResize": None} and self.server["status"] == "VERIFY_RESIZE":
            self.server["status"] = "ACTIVE"
            return 204, b""
        if action == {"migrate": None} and self.has_room:
            self.server.update(status="VERIFY_RESIZE", hostId="second")
        return 202, b""
