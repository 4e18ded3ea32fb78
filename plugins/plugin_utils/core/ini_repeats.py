"""What an INI inventory sets twice. Ansible warns of that in YAML, and here takes the last without a word."""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from warnings import catch_warnings

from .policy import PREFIX

_SECTION = re.compile(r"\[([^:\]\s]+)(:\w+)?\]\s*(#|$)")
_VARIABLE = re.compile(rf"^({PREFIX}\w+)\s*=\s*(.*)")
# The words of a host's line, as a shell splits them. Only the variables that are ours fill the groups.
_WORD = re.compile(rf"""#.*|(?:({PREFIX}\w+)=)?((?:[^\s"'#]++|"(?:[^"\\]|\\.)*+"|'[^']*+')++)""")


def repeats(text: str, expand: Callable[[str], list[str]]) -> Iterator[str]:
    """In words, and without the values, which may be secrets. `expand` gives the hosts of a range."""
    last: dict[tuple[str, str], tuple[int, str, int]] = {}
    for number, subject, name, value in _variables(text):
        members = [subject] if subject.endswith(":vars]") else expand(subject)
        for whose in members:
            line, earlier, breadth = last.get((whose, name), (number, value, 0))
            last[whose, name] = number, value, len(members)
            # A line for fewer hosts is meant to override.
            if value != earlier and len(members) >= breadth:
                lines = f"line {line}" if line == number else f"lines {line} and {number}"
                yield f"{name} is set twice for {whose[:100]}, on {lines}"
        if "{" in value and _repeats_a_key(value):
            yield f"{name} on line {number} has one key twice"


def _variables(text: str) -> Iterator[tuple[int, str, str, str]]:
    """Each of ours: its line, its host or section, its name and its value."""
    group = ""
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if section := _SECTION.match(line):
            group = f"[{section[1]}:vars]" if section[2] == ":vars" else ""
        elif PREFIX in line and line[0] not in "#;":
            whose = group or line.split(maxsplit=1)[0]
            for name, value in (_VARIABLE if group else _WORD).findall(line):
                if name:
                    bare = value.strip("\"'")
                    yield number, whose, name, bare.lower() if bare in ("True", "False") else bare


@cache  # Many hosts have the same mapping.
def _repeats_a_key(text: str) -> bool:
    """Ansible makes a mapping of a Python literal. Any other stays text, and is checked with the policy."""
    with catch_warnings(action="ignore"), suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        mappings = (node for node in ast.walk(ast.parse(text, mode="eval")) if isinstance(node, ast.Dict))
        return any(len({ast.dump(key) for key in node.keys if key}) < len(node.keys) for node in mappings)
    return False
