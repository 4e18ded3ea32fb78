"""Apprise, kept from saying anything: its URLs are secrets."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from apprise import Apprise, NotifyFormat, NotifyType, OverflowMode

from .messages import Message


def describe(url: str, routes: Mapping[str, list[str]]) -> str:
    """Where a URL stands in the policy, without any of its text."""
    audience = next(audience for audience, urls in routes.items() if url in urls)
    return f"URL {routes[audience].index(url) + 1} of gpufleet_notify" + (f" for {audience}" if len(routes) > 1 else "")


def is_usable(url: str) -> bool:
    with _silence():
        return bool(Apprise().add(url))


def send(url: str, message: Message) -> bool:
    with _silence():
        if (service := Apprise.instantiate(url)) is None:
            return False
        # Left to itself, a service refuses a message that is too long, at every try.
        if service.overflow_mode == OverflowMode.UPSTREAM:
            service.overflow_mode = OverflowMode.TRUNCATE
        sender = Apprise()
        sender.add(service)
        return bool(sender.notify(message.body, message.title, NotifyType(message.tone), NotifyFormat.TEXT))


@contextmanager
def _silence() -> Iterator[None]:
    """Apprise and urllib3 log parts of URLs, and Ansible's log file takes what any logger says."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)
