"""How sushy's requests reach a BMC: each change once, over verified TLS, to one address, and by a deadline."""

import socket
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from netaddr import IPAddress, IPSet
from requests.adapters import HTTPAdapter
from sushy import exceptions
from sushy.connector import Connector
from urllib3 import Retry

from ..core.bmc_settings import BmcPolicy
from ..core.errors import ProviderError

POLL_SECONDS = 1
_FAILED_TASKS = ("Exception", "Killed", "Cancelled", "Critical")
# A BMC often fails a read just after a reset, and giving up there could leave the host off.
_READ_AGAIN = Retry(
    total=4,
    connect=0,
    other=0,
    allowed_methods=["GET"],
    status_forcelist=[500, 502, 503, 504],
    backoff_factor=0.25,
    raise_on_status=False,
)


class Transport(HTTPAdapter):
    """Every request passes here, also one that follows a redirect or a link in the BMC's answer."""

    def __init__(self, policy: BmcPolicy, deadline: float) -> None:
        super().__init__(max_retries=_READ_AGAIN)
        self._origin, self._deadline = _origin(policy.bmc_url), deadline

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        if _origin(request.url or "") != self._origin:
            raise ProviderError(f"it points to {request.url}, and its credentials go nowhere else")
        if (left := self._deadline - time.monotonic()) <= 0:
            raise requests.Timeout
        options["timeout"] = left
        return super().send(request, *args, **options)


class Connection(Connector):  # type: ignore[misc]
    """sushy's own connector sends a request again after a timeout, and a reset must never be sent twice."""

    def __init__(self, policy: BmcPolicy, deadline: float) -> None:
        _check_address(policy)
        ca = Path(policy.bmc_ca).expanduser()
        if policy.bmc_ca and not ca.exists():
            raise ProviderError(f"gpufleet_bmc_ca names {ca}, which does not exist")
        super().__init__(policy.bmc_url)
        self._base, self._http = policy.bmc_url, requests.Session()
        self._http.trust_env = False  # No proxy, .netrc or other authorities from the environment.
        self._http.verify = str(ca) if policy.bmc_ca else True
        self._http.headers.update({"OData-Version": "4.0", "Accept-Encoding": "identity", "Connection": "close"})
        self._http.auth = (policy.bmc_username.encode(), policy.bmc_password.get_secret_value().encode())  # type: ignore[assignment]
        for scheme in ("https://", "http://"):
            self._http.mount(scheme, Transport(policy, deadline))

    def _op(self, method: str, path: str = "", data: Any = None, headers: Any = None, **_: Any) -> requests.Response:
        url = urljoin(self._base, path)
        # Following a redirect would turn a POST into a GET, which succeeds and does nothing.
        response = self._http.request(method, url, json=data, headers=headers, allow_redirects=method == "GET")
        if method == "GET" and response.status_code == HTTPStatus.NOT_ACCEPTABLE:  # Some serve only compressed.
            response = self._http.get(url, headers={"Accept-Encoding": "gzip, deflate"})
        if response.is_redirect:
            raise ProviderError(f"it answered {method} {path} with a redirect")
        exceptions.raise_for_response(method, url, response)
        if method != "GET" and response.status_code == HTTPStatus.ACCEPTED and "Location" in response.headers:
            self._await_task(urljoin(url, response.headers["Location"]))
        return response

    def _await_task(self, url: str) -> None:
        while True:
            response = self._http.get(url)
            if response.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):  # It ended, and was forgotten.
                return
            exceptions.raise_for_response("GET", url, response)
            task = response.json() if response.content else {}
            state = task.get("TaskState")
            if state == "Completed" and task.get("TaskStatus") == "Critical":
                state = "Critical"
            if state in _FAILED_TASKS:
                said = " ".join(message.get("Message", "") for message in task.get("Messages", ()))
                raise ProviderError(f"its task ended as {state}. {said}".strip())
            if response.status_code != HTTPStatus.ACCEPTED and state in (None, "Completed"):
                return
            pause = response.headers.get("Retry-After", "")
            time.sleep(int(pause) if pause.isdecimal() else POLL_SECONDS)


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or 443


def _check_address(policy: BmcPolicy) -> None:
    if not policy.bmc_networks:
        return
    _, host, port = _origin(policy.bmc_url)
    allowed = IPSet(policy.bmc_networks)
    for *_, (address, *_) in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        if IPAddress(str(address).partition("%")[0]) not in allowed:
            raise ProviderError(f"its address {address} is outside gpufleet_bmc_networks")
