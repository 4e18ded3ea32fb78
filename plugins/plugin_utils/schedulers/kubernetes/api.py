"""Requests to the API server, as plain JSON: the client's typed models cost more than the requests do."""

import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

import orjson
import urllib3

from ...core.errors import SchedulerError
from ...core.scheduler_settings import SchedulerPolicy
from ...deadline import within
from .credentials import Connection, open_connection

Json = dict[str, Any]

MANAGER = "gpufleet"
PAGE = 500
BUDGET = "DisruptionBudget"


class NoAnswerError(SchedulerError):
    """The API server cannot be reached or used, so other requests would fail too."""


class ApiError(SchedulerError):
    """The API server refused one request."""

    def __init__(self, request: str, status: int, answer: Json) -> None:
        self.status = status
        causes = (answer.get("details") or {}).get("causes") or ()
        self.budget = " ".join(cause.get("message", "") for cause in causes if cause.get("reason") == BUDGET)
        said = f"Kubernetes answered {status} to {request}: {answer.get('message', 'no reason given')}"
        # An API server that is starting forbids everything for a moment.
        hint = f"{said.rstrip('.')}. If that lasts, compare the account's rights with deploy/rbac.yml."
        super().__init__(hint if status == HTTPStatus.FORBIDDEN else said)


class Api:
    def __init__(self, policy: SchedulerPolicy) -> None:
        self._open = partial(open_connection, policy.kubeconfig, policy.kube_context)
        self._timeout = policy.scheduler_timeout
        self._renewing = threading.Lock()
        self._connection = self._connect()

    def find(self, path: str) -> Json | None:
        try:
            return self.send("GET", path)
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def items(self, path: str, **selectors: str) -> Iterator[Json]:
        """Every object of a list, a page at a time. A list that breaks off raises, and never looks short."""
        query = {**selectors, "limit": str(PAGE)}
        while True:
            page = self.send("GET", path, query=query)
            if "items" not in page:
                raise NoAnswerError(f"{self._connection.server} did not answer GET {path} with a Kubernetes list.")
            yield from page["items"] or ()
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    def count(self, path: str) -> int:
        """How many objects a list has, as far as the server says."""
        page = self.send("GET", path, query={"limit": "1"})
        return len(page.get("items") or ()) + int(page.get("metadata", {}).get("remainingItemCount", 0))

    def group(self, name: str) -> str | None:
        """The path of an API group at the version that the server prefers, or None if it is not installed."""
        found = self.find(f"/apis/{name}")
        return f"/apis/{found['preferredVersion']['groupVersion']}" if found else None

    def update(self, path: str, change: Callable[[Json], Json | None], known: Json | None = None) -> bool:
        """Merge what `change` makes of an object, and start over if it changed meanwhile. False if there is none."""
        deadline = time.monotonic() + self._timeout
        while current := known or self.find(path):
            known, patch = None, change(current)
            if patch is None:
                return True
            metadata = {**patch.get("metadata", {}), "resourceVersion": current["metadata"]["resourceVersion"]}
            try:
                self.send("PATCH", path, {**patch, "metadata": metadata}, {"fieldManager": MANAGER})
                return True
            except ApiError as error:
                if error.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND) or not _pause(0.02, deadline):
                    raise
        return False

    def send(self, method: str, path: str, body: Json | None = None, query: dict[str, str] | None = None) -> Json:
        deadline = time.monotonic() + self._timeout
        url = f"{path}?{urlencode(query)}" if query else path
        renewed = False
        while True:
            connection = self._connection
            response = self._exchange(connection, method, url, body, deadline)
            answer = _decode(response.data)
            if response.status < HTTPStatus.MULTIPLE_CHOICES:
                if not answer:
                    raise NoAnswerError(f"{connection.server} did not answer {method} {path} as Kubernetes does.")
                return answer
            if response.status == HTTPStatus.UNAUTHORIZED:
                if renewed:
                    raise NoAnswerError(
                        f"Kubernetes refused the credentials of {connection.source}. Have they expired?"
                    )
                self._renew(connection)
                renewed = True
                continue
            error = ApiError(f"{method} {path}", response.status, answer)
            throttled = response.status == HTTPStatus.TOO_MANY_REQUESTS and not error.budget
            wait = response.headers.get("Retry-After", "")
            if not (throttled and _pause(int(wait) if wait.isdecimal() else 1, deadline)):
                raise error

    def _exchange(
        self, connection: Connection, method: str, url: str, body: Json | None, deadline: float
    ) -> urllib3.BaseHTTPResponse:
        headers = {
            **connection.headers,
            "User-Agent": MANAGER,
            "Accept": "application/json",
            "Accept-Encoding": "gzip",
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
        }
        try:
            return connection.pool.urlopen(
                method,
                connection.server + url,
                body=None if body is None else orjson.dumps(body),
                headers=headers,
                timeout=urllib3.Timeout(total=max(deadline - time.monotonic(), 0.1)),
                retries=False,
                redirect=False,
            )
        except urllib3.exceptions.HTTPError as error:
            cause = error.__cause__ or error
            raise NoAnswerError(f"Kubernetes at {connection.server} does not answer: {cause}") from None

    def _renew(self, refused: Connection) -> None:
        """Read the credentials again, once for all threads: a token file rotates, and a plugin issues a new token."""
        with self._renewing:
            if self._connection is refused:
                self._connection = self._connect()

    def _connect(self) -> Connection:
        # The client gives a kubeconfig's credential plugin no deadline, and one may wait for a login.
        try:
            return within(max(self._timeout, 2), self._open)
        except TimeoutError:
            raise NoAnswerError("The kubeconfig's credential plugin gave no answer in time.") from None


def _decode(data: bytes) -> Json:
    try:
        answer = orjson.loads(data)
    except orjson.JSONDecodeError:
        return {}
    return answer if isinstance(answer, dict) else {}


def _pause(seconds: float, deadline: float) -> bool:
    """Wait before another try, with jitter, unless the deadline would pass."""
    seconds = max(seconds, 0.02) * random.uniform(1, 1.25)
    if time.monotonic() + seconds >= deadline:
        return False
    time.sleep(seconds)
    return True


def is_name(name: str) -> bool:
    """Whether an object could have this name. Any other could change the meaning of a path or a selector."""
    return re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,252}", name) is not None


def annotations(thing: Json) -> dict[str, str]:
    return thing["metadata"].get("annotations") or {}


def labels(thing: Json) -> dict[str, str]:
    return thing["metadata"].get("labels") or {}


def record(thing: Json, annotation: str) -> Json:
    """The JSON that we keep in an annotation. Empty if there is none, or if someone mangled it."""
    text = annotations(thing).get(annotation)
    return _decode(text.encode()) if text else {}


def written(value: Json) -> str:
    return orjson.dumps(value).decode()


def setters(thing: Json, spec_field: str) -> list[str]:
    """The clients that set a field of the object's spec, as the API server recorded them."""
    entries = thing["metadata"].get("managedFields") or ()
    key = f"f:{spec_field}"
    return [entry.get("manager", "") for entry in entries if key in entry.get("fieldsV1", {}).get("f:spec", ())]
