"""How a stand-in host lives in its folder: its state, the files that show it, its interpreter and its commands."""

from __future__ import annotations

import compileall
import copy
import fcntl
import json
import py_compile
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import interpreter, tree
from .facts import Facts, stable_uuid


class Machine:
    """The state holds the hardware three times: as it is `now`, as the `next` boot finds it, and `sound`."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).absolute()
        self.root = self.folder / "root"
        self.python = self.folder / "python"

    @property
    def state(self) -> Facts:
        return interpreter.read_state(str(self.folder))

    def boot(self) -> None:
        with self._editing() as state:
            state["boots"] += 1
            state.update(boot_id=stable_uuid(state["name"], "boot", state["boots"]), booted_at=time.time() - 60)
            state.update(sequence=0, now=copy.deepcopy(state["next"]))
            (self.root / "dev/kmsg").write_text("")
            self._append(state, "Linux version 6.8.0-60", age=120)
            for line in state["now"]["log"]:
                self._append(state, line, age=30)

    def end_process(self, pid: int) -> None:
        with self._editing() as state:
            state["now"]["processes"] = [each for each in state["now"]["processes"] if each["pid"] != pid]

    def add_command(self, name: str, script: str) -> None:
        """Put a script on the host's PATH. Without a `#!` line it is for /bin/sh."""
        _write_script(self.folder / "bin" / name, script)

    def _append(self, state: Facts, line: str, age: float) -> None:
        micros = max(0, int((time.time() - state["booted_at"] - age) * 1e6))
        escaped = "".join(chr(c) if 32 <= c < 127 and c != 92 else f"\\x{c:02x}" for c in line.encode())
        with (self.root / "dev/kmsg").open("a") as ring:
            ring.write(f"4,{state['sequence']},{micros},-;{escaped}\n")
        state["sequence"] += 1

    @contextmanager
    def _editing(self) -> Iterator[Facts]:
        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            state = self.state
            before = tree.tree_of(state)
            yield state
            self._save(state, before)

    def _save(self, state: Facts, before: tree.Tree) -> None:
        tree.update(self.root, before, tree.tree_of(state))
        interpreter.write_uptime(str(self.folder), state["booted_at"])
        draft = self.folder / "draft"
        draft.write_text(json.dumps(state))
        draft.replace(self.folder / "state.json")

    def _install(self, python: str) -> None:
        py_compile.compile(str(shutil.copy(interpreter.__file__, self.folder / "site/sitecustomize.py")))
        (self.folder / "site/standin_cuda").symlink_to(Path(__file__).with_name("cuda"))
        compileall.compile_dir(Path(__file__).with_name("cuda"), quiet=2)
        python, folder, source = (shlex.quote(str(path)) for path in (python, self.folder, Path(__file__).parents[2]))
        _write_script(self.python, f'PATH={folder}/bin PYTHONPATH={folder}/site exec {python} -B -s "$@"')
        own = f"PYTHONPATH={source} exec {shlex.quote(sys.executable)} -BS -m {__package__}"
        for name in ("shutdown", "kill"):
            self.add_command(name, f'{own}.commands {folder} {name} "$@"')
        self.add_command("nvidia-smi", f'{own}.nvidia_smi {folder} "$@"')


def _write_script(path: Path, script: str) -> None:
    path.write_text(script if script.startswith("#!") else f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
