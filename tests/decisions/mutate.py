"""Break each guard once, in a temporary copy of the tree, and see that a test fails.

python tests/decisions/mutate.py [--invariants] [GUARD...]
"""

import argparse
import os
import shutil
import sys
import tempfile
import tomllib
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import Phase, settings

HERE = Path(__file__).parent


def run_tests(copy, tests):
    """Returns pytest's exit status. A fork spares importing the libraries again for every guard."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.chdir(copy)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.path.insert(0, str(copy))
    files = {f"tests/decisions/test_{test.partition(' ')[0]}.py" for test in tests}
    words = " or ".join(test.partition(" ")[2] or "test" for test in tests)
    os._exit(pytest.main([*files, "-k", words, "-x", "-m", "not lab", "--noconftest", "--assert=plain", "--tb=no"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("guards", nargs="*", help="words from their names in guards.toml; all by default")
    parser.add_argument("--invariants", action="store_true", help="use the state machine, not each guard's own test")
    arguments = parser.parse_args()
    guards = {
        name: (file, old, new, "invariants" if arguments.invariants else test)
        for name, (file, old, new, test) in tomllib.loads((HERE / "guards.toml").read_text()).items()
        if not arguments.guards or any(word in name for word in arguments.guards)
    }
    settings.register_profile("unshrunk", derandomize=True, deadline=None, phases=[Phase.generate])
    settings.load_profile("unshrunk")
    for library in ("pydantic.main", "pydantic.type_adapter", "jmespath", "netaddr"):
        import_module(library)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

    with tempfile.TemporaryDirectory() as folder:
        copy, root = Path(folder), HERE.parents[1]
        plugins = shutil.copytree(root / "plugins", copy / "ansible_collections/gpufleet/repair/plugins")
        shutil.copytree(root / "tests", copy / "tests")
        shutil.copy(root / "pyproject.toml", copy)
        if run_tests(copy, {test for *_, test in guards.values()}):
            sys.exit("The tests fail before any guard is broken.")
        sys.dont_write_bytecode, caught = True, 0
        for name, (file, old, new, test) in guards.items():
            path = plugins / f"plugin_utils/{file}.py"
            source = path.read_text()
            if source.count(old) != 1:
                print(f"{'MOVED':8} {name}: {file}.py has {old!r} {source.count(old)} times", flush=True)
                continue
            path.write_text(source.replace(old, new))
            failed = run_tests(copy, [test]) == pytest.ExitCode.TESTS_FAILED
            path.write_text(source)
            caught += failed
            print(f"{'caught' if failed else 'MISSED':8} {name}", flush=True)
    print(f"{caught} of {len(guards)} broken guards made a test fail.")
    sys.exit(caught != len(guards))


if __name__ == "__main__":
    main()
