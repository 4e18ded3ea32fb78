"""Cutting a Python module down to what a caller uses, since a host compiles all that it is sent, at every run."""

import ast
from collections import defaultdict
from collections.abc import Callable


def prune(source: str, wanted: Callable[[str], bool]) -> str:
    """The wanted definitions, all that they name, and each statement that is no definition, word for word."""
    statements = ast.parse(source).body
    definitions: dict[str | None, list[ast.stmt]] = defaultdict(list)
    for statement in statements:
        definitions[_name(statement)].append(statement)

    names = [name for name in definitions if name is None or wanted(name)]
    kept: set[ast.stmt] = set()
    while names:
        for statement in definitions.pop(names.pop(), ()):
            kept.add(statement)
            names += [node.id for node in ast.walk(statement) if isinstance(node, ast.Name)]

    lines = source.split("\n")
    return "\n".join(
        line
        for statement in statements
        if statement in kept
        for line in lines[_first_line(statement) - 1 : statement.end_lineno]
    )


def _name(statement: ast.stmt) -> str | None:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return None


def _first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
