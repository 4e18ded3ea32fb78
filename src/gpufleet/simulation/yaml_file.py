"""Reading a YAML file that a person wrote, within limits."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.as_typed import DEEPEST
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from gpufleet.files import read_whole

MAX_BYTES, MAX_VALUES = 16 << 20, 500_000


class _Loader(yaml.CSafeLoader):
    """With Ansible's tags, for a policy from group_vars. Like a template, a vaulted value is not known here."""


_Loader.add_constructor("!vault", lambda loader, node: "{{ vaulted }}")
_Loader.add_constructor("!unsafe", lambda loader, node: node.value)


@dataclass
class _Collection:
    anchor: str | None
    values_before: int
    keys: set[str] | None
    items: int = 0


def read_yaml(path: Path) -> Any:
    content = read_whole(path, MAX_BYTES)
    if content.startswith(b"$ANSIBLE_VAULT"):
        raise InputError(f"{path} is encrypted. Pipe in ansible-vault view {path}, and name the file as -.")
    try:
        _check(content, path)
        return yaml.load(content, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        cause = " ".join(re.sub("in ..byte string.., ", "at ", str(error)).split())
        hints = {b"\n\t": "Indent with spaces, not tabs.", b"\xc2\xa0": "It has a no-break space; use plain ones."}
        hint = "".join(f". {hint}" for mark, hint in hints.items() if mark in content)
        raise InputError(f"{path} is not YAML: {cause}{hint}") from None


def _check(content: bytes, path: Path) -> None:
    """Before loading, which crashes on deep nesting, takes the last of two equal keys, and follows any alias."""
    values, sizes, opened = 0, dict[str | None, int](), list[_Collection]()
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionEndEvent):
            closed = opened.pop()
            sizes[closed.anchor] = values - closed.values_before
        elif isinstance(event, yaml.NodeEvent):
            values += 1 + (sizes.get(event.anchor, 0) if isinstance(event, yaml.AliasEvent) else 0)
            if opened:
                _take(event, opened[-1])
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append(
                    _Collection(event.anchor, values, set() if type(event) is yaml.MappingStartEvent else None)
                )
            if values > MAX_VALUES or len(opened) > DEEPEST:
                raise InputError(f"{path} has over {MAX_VALUES:,} values, or is nested over {DEEPEST} deep.")


def _take(event: yaml.NodeEvent, within: _Collection) -> None:
    within.items += 1
    if within.keys is not None and within.items % 2 and isinstance(event, yaml.ScalarEvent):
        if event.value in within.keys:
            line = event.start_mark.line + 1 if event.start_mark else 0
            raise yaml.YAMLError(f"{event.value[:100]} is given twice at line {line}")
        within.keys.add(event.value)
