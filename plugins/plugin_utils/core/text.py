"""Other people's words in our messages. Quick to import, since every command needs it."""

from collections.abc import Iterable
from difflib import get_close_matches


def printable(text: str, lines: bool = False) -> str:
    """The text, with a space for each character that could steer a terminal, or, without `lines`, end a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or (lines and char == "\n") else " " for char in text)


def nearest(word: str, known: Iterable[str]) -> str:
    """A suggestion to append to an error, or nothing when no known word is close."""
    close = get_close_matches(word[:100].lower(), list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
