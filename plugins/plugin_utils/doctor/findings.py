"""What the checks found, with each finding told once for all the hosts that share it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from urllib.parse import quote

import orjson

_HOSTS_SHOWN = 5


class Level(StrEnum):
    PROBLEM = "problem"
    WARNING = "warning"
    OK = "ok"


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    level: Level
    summary: str
    fix: str = ""
    hosts: tuple[str, ...] = ()
    """Empty for a finding about the controller."""

    def on(self, host: str, *other_names: str) -> "Finding":
        """With HOST for the host's names, so that it equals the same finding on another."""
        names = "|".join(map(re.escape, sorted(filter(None, (host, *other_names)), key=len, reverse=True)))
        summary = re.sub(rf"(?<![\w.-])(?:{names})(?![\w-])", "HOST", self.summary.removeprefix(f"{host}: "))
        return replace(self, summary=summary, hosts=(host,))


def ok(check: str, summary: str) -> Finding:
    return Finding(check, Level.OK, summary)


def warning(check: str, summary: str, fix: str) -> Finding:
    return Finding(check, Level.WARNING, summary, fix)


def problem(check: str, summary: object, fix: str) -> Finding:
    return Finding(check, Level.PROBLEM, str(summary), fix)


def bad_policy(error: Exception) -> Finding:
    return problem("policy", error, "Correct it in the inventory. No sweep runs until then.")


def grouped(findings: Iterable[Finding]) -> list[Finding]:
    """The worst last, where a terminal leaves them in view."""
    hosts: dict[Finding, list[str]] = defaultdict(list)
    for finding in findings:
        hosts[replace(finding, hosts=())] += finding.hosts
    merged = (replace(finding, hosts=tuple(dict.fromkeys(names))) for finding, names in hosts.items())
    return sorted(merged, key=lambda finding: -list(Level).index(finding.level))


def where(hosts: tuple[str, ...]) -> str:
    more = f" and {len(hosts) - _HOSTS_SHOWN:,} more" if hosts[_HOSTS_SHOWN:] else ""
    return f" ({', '.join(hosts[:_HOSTS_SHOWN])}{more})" if hosts else ""


def lines(findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        yield f"{finding.level}, {finding.check}: {finding.summary}{where(finding.hosts)}"
        if finding.fix:
            yield f"  To fix it: {finding.fix}"


class Tray:
    """Carries each host's findings from its fork to the one that groups them."""

    def __init__(self, run_folder: str) -> None:
        self._folder = Path(run_folder, "gpufleet-doctor")
        self._folder.mkdir(mode=0o700, exist_ok=True)

    def put(self, host: str, findings: list[Finding]) -> None:
        (self._folder / quote(host, safe="")).write_bytes(orjson.dumps(findings))

    def take(self, host: str) -> list[Finding]:
        if not (file := self._folder / quote(host, safe="")).exists():
            return [problem("ssh", "Its checks did not run.", "Run gpufleet.repair.doctor with -v.").on(host)]
        found = orjson.loads(file.read_bytes())
        return [Finding(f["check"], Level(f["level"]), f["summary"], f["fix"], (host,)) for f in found]
