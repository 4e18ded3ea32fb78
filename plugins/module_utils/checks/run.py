"""One run of tests on this host, from their names to their results."""

from __future__ import annotations

import shutil
import time
from pathlib import Path

from ..preflight import state
from . import programs
from .gpu import inventory, suite
from .gpu.suite import Options
from .outcome import PASS, UNUSABLE, Result, combine, result

KNOWN = (*suite.TESTS, *programs.TOOLS)
INVENTORY_SECONDS = 60


def mistakes(tests: list[str], options: Options) -> list[str]:
    """What is wrong with the request, in sentences."""
    commands = options["commands"]
    found = [] if tests else ["No test is named."]
    known = [*KNOWN, *commands]
    found += [f"There is no test {test!r}; there are {', '.join(known)}." for test in tests if test not in known]
    found += [f"The command {name!r} has the name of a built-in test." for name in commands if name in KNOWN]
    for name, command in commands.items():
        if not (command and isinstance(command, list) and all(type(word) in (str, int, float) for word in command)):
            found.append(f"The command {name!r} must be a list of arguments, such as [/opt/check, --quick].")
    positive = ("deadline", "runs", "memory_passes", "gemm_rounds")
    return found + [f"{name} must be above 0." for name in positive if not options[name] > 0]


def chosen(options: Options) -> list[str]:
    """The tests to run, each once, without the optional ones that cannot run here."""
    tests = dict.fromkeys(options["tests"])
    return [test for test in tests if test not in options["optional"] or not missing([test], options)]


def missing(tests: list[str], options: Options) -> dict[str, list[str]]:
    """For each test that cannot run here, the programs and libraries that it lacks."""
    lacking = {}
    for test in tests:
        if test in suite.TESTS:
            lacking[test] = suite.missing(test, options)
        else:
            lacking[test] = [name for name in programs.needed(test, options) if not shutil.which(name)]
    return {test: names for test, names in lacking.items() if names}


def run_tests(tests: list[str], options: Options) -> list[Result]:
    """The results, in the order of the tests. The built-in ones run first, and the rest one by one."""
    root, until = Path(options["root"]), time.monotonic() + options["deadline"]
    proves_the_host = "execution" in tests and not options["gpus"]
    log = state.unanswered_log(root) if proves_the_host else None
    on_gpus = [test for test in tests if test in suite.TESTS or test in programs.ON_GPUS]
    gpus, untested = inventory.Selection([], [])
    if on_gpus:
        seconds = min(INVENTORY_SECONDS, options["deadline"])
        gpus, untested = inventory.select(root, options["gpus"], options["expected_gpus"], seconds)

    results = [result(test, device, outcome) for test in on_gpus for device, outcome in untested]
    if gpus:
        rounds: list[Result] = []
        for _ in range(options["runs"]):
            rounds += _without_unusable(suite.run(tests, gpus, options, root, until), options["optional"])
            if any(each["verdict"] != PASS for each in rounds):
                break
        results += combine(rounds)
    for test in tests:
        if test not in suite.TESTS and (gpus or test not in on_gpus):
            results += programs.run(test, gpus, options, root, until)
    if log and all(each["verdict"] == PASS for each in results):
        state.clear_log(root, log)
    return sorted(results, key=lambda each: tests.index(each["test"]))


def _without_unusable(results: list[Result], optional: list[str]) -> list[Result]:
    """An optional test whose library starts on no GPU counts as not installed, unless nothing else was tested."""
    usable = {each["test"] for each in results if UNUSABLE not in each["metrics"]}
    return [each for each in results if each["test"] in usable or each["test"] not in optional] or results
