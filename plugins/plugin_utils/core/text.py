"""Other people's words in our messages. Quick to import, since every command needs it."""

from collections.abc import Iterable
from difflib import get_close_matches


def printable(text: str) -> str:
    """The text, with a space for each character that could end a line or steer a terminal."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def nearest(word: str, known: Iterable[str]) -> str:
    """A suggestion to append to an error, or nothing when no known word is close."""
    close = get_close_matches(word[:100].lower(), list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
