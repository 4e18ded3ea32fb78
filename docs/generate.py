"""Writes the reference pages from the code. With --check, it only says whether they are current."""

import ast
import inspect
import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import SecretStr
from typer.main import get_command

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.catalogue import CATALOGUE
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.counters import COUNTERS
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.gpu_health import MAX_RETIRED_PAGES
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.xids import XIDS
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import FLEET_WIDE_FIELDS, Policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.states import TRANSITIONS
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import show_duration
from gpufleet import cli

NOTICE = "<!-- Written by docs/generate.py. Change the code, and run: make docs -->"
ABOUT_VARIABLES = """\
The policy is inventory variables, which groups and hosts override. An unknown `gpufleet_*` name or a bad value
stops the run before any change. Durations need a unit: `90s`, `30m`, `1h30m`, `3d`. Those marked *fleet* must be
the same on every host.

In an INI file or after `-e`, write a list as `a,b` or `[a, b]`, and a mapping as `{xid_79: [reboot]}`, in up to
10,000 characters. A variable holds at most 100,000 values and 1 MiB of text, nested 16 deep. Numbers end at 1e15,
and durations at 1,000 years.

A [line without effect](policy.md#mistakes-in-the-inventory) stops the run too."""
SECTIONS = {
    "RepairPolicy": "Permission, limits and repairs",
    "SchedulerPolicy": "Scheduler",
    "DetectionPolicy": "Detection",
    "ValidationPolicy": "Validation",
    "TrialPolicy": "Canary and probation",
    "BmcPolicy": "BMC",
    "OperationsPolicy": "Notifications",
}


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    header = list(header)
    for row in (header, ["---"] * len(header), *rows):
        yield "| " + " | ".join(" ".join(str(cell).split()).replace("|", "\\|") for cell in row) + " |"


def default(value: Any) -> str:
    if value in (None, "", (), {}) or isinstance(value, SecretStr):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value).replace(chr(34), '')}`"


def meanings(settings: type) -> dict[str, str]:
    """The docstring under each field. Pydantic could read them too, at a cost to every sweep."""
    (definition,) = ast.parse(inspect.getsource(settings)).body
    return {
        field.target.id: inspect.cleandoc(text.value.value)
        for field, text in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def variables() -> Iterator[str]:
    yield "# Variables\n"
    yield ABOUT_VARIABLES
    owners = {base.__name__: base for base in Policy.__mro__}
    for name, title in SECTIONS.items():
        fields = {field: Policy.model_fields[field] for field in vars(owners[name]).get("__annotations__", ())}
        meaning = meanings(owners[name])
        yield f"\n## {title}\n"
        yield from table(
            ("Variable", "Default", "Meaning"),
            (
                (
                    f"`gpufleet_{field}`{' *fleet*' * (field in FLEET_WIDE_FIELDS)}",
                    default(info.default),
                    meaning[field],
                )
                for field, info in fields.items()
            ),
        )


def faults() -> Iterator[str]:
    yield "# Faults\n"
    yield "`info` is recorded. `warning` makes the host suspect, and leaves it in service. `degraded` and `critical`"
    yield "quarantine it: an event at once, and a condition once it has lasted. `critical` goes first under a limit. A"
    yield "physical fault never gets `reprovision`. The action is the lightest that fits, and an Xid may have its own."
    yield "Change a class with `gpufleet_faults`, and an Xid with `gpufleet_xids`.\n"
    yield from table(
        ("Class", "Meaning", "Severity", "Must last", "Scope", "First action", "Shared by", "Tests", "Xids"),
        (
            (
                f"`{name}`",
                fault.meaning,
                fault.severity + ", physical" * fault.physical,
                show_duration(fault.persistence) if fault.persistence else "",
                fault.scope,
                fault.action or "",
                ", ".join(fault.shared),
                ", ".join(fault.tests),
                spans(sorted(code for code, reading in XIDS.items() if reading.fault == name)),
            )
            for name, fault in sorted(CATALOGUE.items())
        ),
    )
    yield "\n## Error counters\n"
    yield "A counter's total is never a fault, since it may be years old. This much growth within an hour is one."
    yield "Errors that a port logs while it goes down and retrains are not counted. To change a limit, set for example"
    yield f"`gpufleet_counter_limits: {{link_downed: 1}}`. A GPU with {MAX_RETIRED_PAGES} retired pages is worn out.\n"
    limits = defaultdict(list)
    for name, counter in COUNTERS.items():
        limits[f"`{counter.fault}`"].append(f"`{name}` {counter.limit}")
    yield from table(("Class", "Growth"), ((fault, ", ".join(each)) for fault, each in limits.items()))


def spans(codes: list[int]) -> str:
    starts = [code for code in codes if code - 1 not in codes]
    ends = [code for code in codes if code + 1 not in codes]
    return ", ".join(f"{start}-{end}" if end > start else str(start) for start, end in zip(starts, ends, strict=True))


def commands() -> Iterator[str]:
    yield "# Commands\n"
    yield "`gpufleet COMMAND --help` explains each option. Results go to standard output, and errors to standard error."
    yield "Commands that read the store take it from `--store`, then the `gpufleet_store` of the inventory given with"
    yield "`-i`, then `$GPUFLEET_STORE`, then Ansible's default inventory, then `~/.local/state/gpufleet/store.db`.\n"
    rows = []
    for name, (_, line) in cli.COMMANDS.items():
        parameters = get_command(cli.build(name)).commands[name].params
        words = [each.opts[0] if each.param_type_name == "option" else each.metavar for each in parameters]
        rows.append((f"`{name}`", line, " ".join(f"`{word}`" for word in words)))
    yield from table(("Command", "What it does", "Takes"), rows)
    yield "\n## Exit status\n"
    statuses = {
        0: "The command did its job, whatever it found.",
        cli.FAILED: "The store, the scheduler or a step failed, a drill did not pass, or `doctor` found a problem.",
        cli.BAD_INPUT: "Bad input.",
        cli.REFUSED: "A rule refused the order: no such request, the wrong state, or a role that you do not hold.",
        cli.NOT_FIT: "`preflight` found a host that must not take the job, or `fabric` had a finding or no pass.",
    }
    yield from table(("Status", "Meaning"), statuses.items())
    yield "\n## States\n"
    yield from table(
        ("State", "Can become"),
        ((f"`{a}`", ", ".join(s for s in TRANSITIONS if s in b)) for a, b in TRANSITIONS.items()),
    )


def main() -> None:
    pages = {Path(__file__).with_name(f"{page.__name__}.md"): page for page in (variables, faults, commands)}
    for file, page in pages.items():
        text = "\n".join([NOTICE, *page(), ""])
        if "--check" not in sys.argv:
            file.write_text(text)
        elif file.read_text() != text:
            sys.exit(f"{file.name} is out of date.")


if __name__ == "__main__":
    main()
