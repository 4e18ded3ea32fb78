"""What YAML, INI, `-e` and copying do to a variable on its way here. Each is undone, or refused with its cause."""

import re
from collections.abc import Mapping
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from .values import Limit

MOST_VALUES, MOST_CHARACTERS, DEEPEST, LARGEST = 100_000, 1 << 20, 16, 1e15
_LONGEST_COLLECTION = 10_000

_COLLECTION = re.compile(r"\{.*\}|\[(?![\da-f]*:[\da-f:.]*\]$).*\]", re.DOTALL | re.IGNORECASE)  # Not [IPv6].
_NUMBER = re.compile(r"\d+(\.\d*)?(e\+?\d+)?", re.IGNORECASE)
_COMMENT = re.compile(r"\s(#|;\s)")
_TYPESET = str.maketrans("\xa0\u202f\u2010\u2011\u2013", "  ---")
# Curly quotes, a long dash that may have been two hyphens, and characters without width.
_NOT_TYPED = re.compile("[\u2018-\u201f\u2014\u200b-\u200f\ufeff]")


def check_size(value: object) -> None:
    """It stops at the limit, however often YAML's aliases repeat a part."""
    values, characters, level = 0, 0, [value]
    for _ in range(DEEPEST):
        below: list[object] = []
        for item in level:
            if isinstance(item, str):
                characters += len(item)
            elif isinstance(item, list | tuple):
                below += item
            elif isinstance(item, Mapping):
                below += (*item, *item.values())
            elif isinstance(item, int | float) and not abs(item) <= LARGEST:
                raise ValueError(f"it holds a number that is not finite, or is over {LARGEST:g}")
            if values + len(below) > MOST_VALUES or characters > MOST_CHARACTERS:
                raise ValueError(f"it holds over {MOST_VALUES:,} values or {MOST_CHARACTERS >> 20} MiB of text")
        if not below:
            return
        values, level = values + len(below), below
    raise ValueError(f"it is nested over {DEEPEST} deep")


def as_meant(value: Any, field: FieldInfo) -> Any:
    kinds = _kinds(field.annotation)
    if isinstance(value, str) and kinds & {tuple, dict, Limit} and _COLLECTION.fullmatch(value.strip()):
        value = _collection(value)
    if isinstance(value, bool) and bool not in kinds:
        raise ValueError("it is not a yes or a no. YAML reads no, off, yes and on as one unless they are in quotes")
    if isinstance(value, list) and tuple in kinds:
        return [_text(item) if isinstance(item, str) else item for item in value]
    if isinstance(value, str):
        value = _text(value)
        if _COMMENT.search(value) and not re.search("['\"]", value):
            raise ValueError("it ends in a comment. In an INI file, a comment needs a line of its own")
        if re.search(r"[\s,;]gpufleet_\w+=", value):
            raise ValueError("it runs into another variable. Give each its own line, or its own -e")
        if kinds & {int, float} and _NUMBER.fullmatch(value):
            check_size(float(value))
    if value in (None, "") and field.default:
        raise ValueError("it is empty. Give a value, or remove the line to get the default")
    return value


def _kinds(annotation: Any) -> set[Any]:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _kinds(parts[0])
    return set().union(*map(_kinds, parts)) if origin in (Union, UnionType) else {origin or annotation}


def _collection(text: str) -> Any:
    """An INI file, `-e NAME=VALUE` and an AWX survey hand a list or a mapping over as text."""
    import yaml

    if len(text) > _LONGEST_COLLECTION:
        raise ValueError(f"a list or mapping given as text can have {_LONGEST_COLLECTION:,} characters; use YAML")
    try:
        value = yaml.load(_text(text), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        raise ValueError("it is text that starts like a list or a mapping, and cannot be read as one") from None
    check_size(value)
    if repeats_a_key(_text(text)):
        raise ValueError("it has one key twice")
    return value


def repeats_a_key(document: str | bytes) -> bool:
    """Whether a YAML mapping, at any depth, has a key twice. A loader would silently take the last."""
    import yaml

    nodes, seen = [yaml.compose(document, yaml.SafeLoader)], set()
    for node in nodes:
        if isinstance(node, yaml.CollectionNode) and id(node) not in seen:
            seen.add(id(node))
            pairs = node.value if isinstance(node, yaml.MappingNode) else list(enumerate(node.value))
            if len({str(getattr(key, "value", key)) for key, _ in pairs}) < len(pairs):
                return True
            nodes += [value for _, value in pairs]
    return False


def _text(text: str) -> str:
    if found := _NOT_TYPED.search(text):
        raise ValueError(f"it holds the character {found[0]!a}, as text copied from a document does. Type it again")
    # A path with another dash would be another file.
    return (text if "/" in text else text.translate(_TYPESET)).strip()
