"""Pydantic's findings, as sentences that name the value and suggest the nearest valid one."""

import re
import reprlib
from collections.abc import Iterable

from pydantic_core import ErrorDetails

from .text import nearest


def explain_problem(problem: ErrorDetails, known_keys: Iterable[str] = (), secret: bool = False) -> str:
    cause = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
    cause += "" if cause.endswith("?") else "."
    # Parts with brackets are pydantic's names for a key, or for one branch of a union.
    keys = [part for part in problem["loc"] if not re.search(r"[][]", str(part))]
    where = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
    if not where:
        return cause
    if problem["type"] == "missing":
        return f"{where} is missing."
    if problem["type"] == "model_type":
        cause = "it should be a mapping, such as {KEY: VALUE}."
    if problem["type"] == "extra_forbidden":
        return f"{where} is not a known key.{nearest(str(keys[-1]), known_keys)}"
    if secret:
        return f"{where} is not valid: {cause}"
    choices = re.findall(r"'(\w+)'", str(problem.get("ctx", {}).get("expected", "")))
    return f"{where} cannot be {reprlib.repr(problem['input'])}: {cause}{nearest(str(problem['input']), choices)}"
