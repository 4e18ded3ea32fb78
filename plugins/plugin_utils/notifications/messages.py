"""Which events are news, whom each is for, and its words."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..core.actions import APPROVER, Role
from ..core.incident import Request, labels
from ..core.operations_settings import OWNER
from ..core.records import Event, HostRecord
from ..core.states import State
from ..core.suspicion import worries
from ..core.text import printable
from ..core.values import DAY
from ..report.outlook import clock, request_view
from ..store.outbox import History

KINDS = ("request", "page", "state", "hold")
# An open request is worth sending however late.
STALE_AFTER = 7 * DAY
_LONGEST_LINE = 600
_MOST_HOSTS = 20
_TOPICS = {"observe": "observe", "warning": "suspect", "watching": "suspect"}

# What chat services read as tags, links, mentions and emphasis becomes its full-width twin, which none does.
_TWINS = {ord(char): chr(ord(char) + 0xFEE0) for char in "<>@[]*~|\\_/"}
_MARKUP = re.compile(r"[<>@\[\]*~|\\]|(?<![^\W_])_|_(?![^\W_])|(?<=:)//")


@dataclass(frozen=True, slots=True)
class Message:
    audiences: tuple[str, ...]
    """The narrowest first."""
    tone: str
    """One of Apprise's notification types."""
    title: str
    body: str


def inert(text: str) -> str:
    """One line that no service takes for markup or a mention, and that cannot pose as a line of ours."""
    line = " ".join(printable(text).replace("`", "'").split())
    line = line if len(line) <= _LONGEST_LINE else line[: _LONGEST_LINE - 1] + "…"
    return _MARKUP.sub(lambda found: found[0].translate(_TWINS), line)


def topic(event: Event) -> str:
    """For news that many hosts share a message about: `observe` or `suspect`. Otherwise nothing."""
    return _TOPICS.get(event.data.get("code", ""), "") if event.kind == "hold" else ""


def is_news(event: Event, history: History) -> bool:
    if event.kind == "request":
        return not event.data["quiet"]
    if event.kind == "state":
        # The block is gone only when the host leaves `restored`.
        return event.data["state"] == State.ELIGIBLE and any(e.data["state"] == State.RESTORED for e in history()[-1:])
    return event.kind == "page" or (bool(topic(event)) and topic(event) not in map(topic, history()))


def still_matters(event: Event, record: HostRecord | None, now: float) -> bool:
    if event.kind == "state" or not event.host:
        return now < event.at + STALE_AFTER
    if record is None or record.incident is None or record.incident.number != event.incident:
        return False
    if event.kind == "request":
        return _request(event, record) is not None
    faulty = topic(event) == "observe"
    return event.kind == "page" or (record.state is State.SUSPECT and bool(record.live_faults) == faulty)


def compose(events: Sequence[Event], records: Mapping[str, HostRecord]) -> Message:
    """The message about one event that still matters, or about several of one topic."""
    event = events[0]
    if topic(event):
        return (_observations if topic(event) == "observe" else _suspects)(events, records)
    if event.kind == "state":
        return _message([Role.RESTORATION], "success", f"{event.host} is restored", event.summary, _when(event))
    if event.kind == "page":
        return _page(event, records.get(event.host))
    request = _request(event, records[event.host])
    assert request
    approve = request_view(event.host, request)["command"]
    return _message(
        [OWNER + request.owner, APPROVER[request.action]],
        "warning",
        f"{event.host} asks for {request.action}",
        # The commands come first, because some services cut a message short.
        f"To allow it: {approve}",
        f"To refuse it: {shlex.join(['gpufleet', 'deny', event.host, request.action])}",
        *(f"{question.capitalize()}: {answer}" for question, answer in request.brief.items()),
        event.summary,
    )


def _request(event: Event, record: HostRecord) -> Request | None:
    return next((request for request in record.open_requests if request.number == event.data["request"]), None)


def _page(event: Event, record: HostRecord | None) -> Message:
    code = event.data["code"]
    if record is None:
        command = "gpufleet reset-breaker -m REASON" if code == "breaker" else ""
        lines = ["To see more: gpufleet status", *([f"To close it: {command}"] if command else [])]
        return _message([Role.PLATFORM], "failure", "The fleet needs a person", event.summary, *lines, _when(event))
    audiences = [*(hold.waits_for for hold in record.holds if hold.code == code), Role.PLATFORM]
    more = f"To see more: {shlex.join(['gpufleet', 'explain', event.host])}"
    return _message(audiences, "failure", f"{event.host} needs a person", event.summary, more, _when(event))


def _observations(events: Sequence[Event], records: Mapping[str, HostRecord]) -> Message:
    found = {event.host: labels(records[event.host].live_faults) for event in events}
    return _about_many(found, "would be quarantined", "Nothing was changed, because gpufleet_mode is observe.")


def _suspects(events: Sequence[Event], records: Mapping[str, HostRecord]) -> Message:
    found = {event.host: ", ".join(worries(records[event.host])) for event in events}
    title = f"{'is' if len(found) == 1 else 'are'} suspect"
    return _about_many(found, title, "This calls for no quarantine and no repair.")


def _about_many(found: Mapping[str, str], title: str, intro: str) -> Message:
    who = min(found) if len(found) == 1 else f"{len(found)} hosts"
    lines = [f"Host {host}: {what}." for host, what in found.items()]
    rest = [f"And {len(lines) - _MOST_HOSTS} more."] if lines[_MOST_HOSTS:] else []
    intro += " To see more: gpufleet status"
    return _message([Role.PLATFORM], "info", f"{who} {title}", intro, *lines[:_MOST_HOSTS], *rest)


def _when(event: Event) -> str:
    return f"Since {clock(event.at)}."


def _message(audiences: Sequence[str], tone: str, title: str, *lines: str) -> Message:
    return Message(tuple(audiences), tone, inert(f"gpufleet: {title}"), "\n".join(map(inert, lines)))
