"""A real Kubernetes control plane on loopback: etcd, the API server, the scheduler and the controller manager."""

import json
import os
import secrets
from base64 import b64encode, urlsafe_b64decode, urlsafe_b64encode
from contextlib import ExitStack, contextmanager
from pathlib import Path

import urllib3

from tests.lab.processes import Process, free_port, listening, run

RBAC = Path(__file__).parents[2] / "deploy/rbac.yml"
ACCOUNT = "system:serviceaccount:gpufleet:gpufleet"
CONTROLLERS = "deployment,replicaset,statefulset,daemonset,job,disruption,serviceaccount,garbagecollector"


class RefusedError(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status}: {text}")
        self.status = status


class ControlPlane(ExitStack):
    """`kubeconfig` holds the account of deploy/rbac.yml. The methods here act as an administrator."""

    def __init__(self, folder, *server_options):
        super().__init__()
        self._server_options, self._etcd = server_options, f"http://127.0.0.1:{free_port()}"
        self.folder, self.port, self._admin_token = folder, free_port(), secrets.token_hex(16)
        self.server, self.authority = f"https://127.0.0.1:{self.port}", folder / "apiserver.crt"
        self._http = urllib3.PoolManager(ca_certs=self.authority, maxsize=8, retries=False, timeout=60)

    def start(self):
        self._start_etcd()
        self._write_credentials()
        self.start_api_server()
        self.admin_kubeconfig = self.write_kubeconfig(self.folder / "admin.conf", {"token": self._admin_token})
        client = [f"--kubeconfig={self.admin_kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        self._start("kube-scheduler", *client)
        manager = self._start("kube-controller-manager", *client, "--controllers", CONTROLLERS, "--kube-api-qps=500")
        self.kubectl("apply", "--validate=false", "-f", RBAC)
        tokens = "/api/v1/namespaces/gpufleet/serviceaccounts/gpufleet/token"
        self.token = self.send("POST", tokens, {"spec": {"expirationSeconds": 86400}})["status"]["token"]
        self.kubeconfig = self.write_kubeconfig(self.folder / "gpufleet.conf", {"token": self.token})
        manager.wait_until(lambda: self.find("/api/v1/namespaces/default/serviceaccounts/default"), "its first account")

    def send(self, method, path, body=None):
        return self._request(method, path, body).json()

    def changes(self, path):
        """The events of a watch that starts in the past, up to now."""
        return [json.loads(line) for line in self._request("GET", f"{path}&watch=1&timeoutSeconds=1").data.splitlines()]

    def watch(self, path, version):
        """The events after that resource version, as they happen, until the connection ends."""
        with self._request("GET", f"{path}?watch=1&resourceVersion={version}", preload_content=False) as response:
            yield from map(json.loads, response)

    def _request(self, method, path, body=None, **options):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._admin_token}", "Content-Type": kind, "User-Agent": "administrator"}
        body = body and json.dumps(body)
        response = self._http.request(method, self.server + path, body=body, headers=headers, **options)
        if response.status >= 300:
            raise RefusedError(response.status, response.data.decode())
        return response

    def find(self, path):
        try:
            return self.send("GET", path)
        except RefusedError as error:
            if error.status != 404:
                raise
            return None

    def items(self, path):
        return self.send("GET", path)["items"]

    def kubectl(self, *arguments, **options):
        cache = self.folder / "cache"
        return run("kubectl", "--kubeconfig", self.admin_kubeconfig, "--cache-dir", cache, *arguments, **options)

    def write_kubeconfig(self, path, user, server=None):
        authority = b64encode(self.authority.read_bytes()).decode()
        cluster = {"server": server or self.server, "certificate-authority-data": authority}
        config = {
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": user}],
        }
        path.write_text(json.dumps(config))
        return path

    def expired_token(self):
        """The account's token as this cluster would have issued it long ago."""
        header, claims, _ = self.token.split(".")
        claims = json.loads(urlsafe_b64decode(claims + "==")) | {"iat": 1000, "nbf": 1000, "exp": 2000}
        signed = f"{header}.{_encoded(json.dumps(claims).encode())}"
        signature = run("openssl", "dgst", "-sha256", "-hex", "-sign", self.folder / "sa.key", input=signed)
        return f"{signed}.{_encoded(bytes.fromhex(signature.split()[-1]))}"

    @contextmanager
    def requests(self):
        """A list that, after the block, holds each (verb, URI) of gpufleet's account from the server's audit log."""
        with (self.folder / "audit.log").open() as log:
            log.seek(0, os.SEEK_END)
            made = []
            yield made
            made += [(event["verb"], event["requestURI"]) for event in map(json.loads, log)]

    def _start(self, name, *arguments):
        return self.enter_context(Process([name, *arguments], log=self.folder / f"{name}.log"))

    def _start_etcd(self):
        self._start(
            *("etcd", "--data-dir=etcd", "--unsafe-no-fsync", f"--listen-peer-urls=http://127.0.0.1:{free_port()}"),
            *(f"--listen-client-urls={self._etcd}", f"--advertise-client-urls={self._etcd}"),
        ).wait_until(lambda: listening(urllib3.util.parse_url(self._etcd).port), "etcd to listen")

    def _write_credentials(self):
        run("openssl", "genrsa", "-out", self.folder / "sa.key", "2048")
        run(
            *("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={ACCOUNT}"),
            *("-keyout", self.folder / "client.key", "-out", self.folder / "client.crt"),
        )
        (self.folder / "tokens").write_text(f"{self._admin_token},admin,1,system:masters\n")

    def kill_api_server(self):
        self._api_server.kill()

    def start_api_server(self):
        rule = {"level": "Metadata", "users": [ACCOUNT], "omitStages": ["ResponseStarted", "ResponseComplete"]}
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}
        (self.folder / "audit.json").write_text(json.dumps(policy))
        self._api_server = self._start(
            *("kube-apiserver", f"--etcd-servers={self._etcd}", "--cert-dir=.", f"--secure-port={self.port}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *("--token-auth-file=tokens", "--authorization-mode=RBAC", "--service-account-issuer=lab"),
            *("--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key"),
            *("--audit-policy-file=audit.json", "--audit-log-path=audit.log", "--client-ca-file=client.crt"),
            # No node controller runs to lift the taint that this plugin puts on new nodes.
            "--disable-admission-plugins=TaintNodesByCondition",
            *self._server_options,
        )
        self._api_server.wait_until(self._is_ready, "the API server to be ready")

    def _is_ready(self):
        try:
            return listening(self.port) and self._http.request("GET", f"{self.server}/readyz").status == 200
        except urllib3.exceptions.HTTPError:
            return False


def _encoded(data):
    return urlsafe_b64encode(data).decode().rstrip("=")
