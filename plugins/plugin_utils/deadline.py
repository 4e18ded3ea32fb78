"""A deadline for a call that takes none, such as a name lookup or a library's own subprocess."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def within(seconds: float, work: Callable[[], T]) -> T:
    """What `work` returns or raises, or TimeoutError. Work that is late runs on, but never holds up the exit."""
    outcome = Future[T]()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    # An executor would not do: Python joins its threads as it exits.
    threading.Thread(target=run, daemon=True).start()
    return outcome.result(seconds)
