"""Shares that treat root as nobody. The kernel does the same to a thread whose file access is nobody's."""

import ctypes
import hashlib
import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ansible_collections.gpufleet.repair.plugins.module_utils.checkpoints import MANIFEST, is_whole
from ansible_collections.gpufleet.repair.plugins.module_utils.probes.storage import checkpoint

pytestmark = pytest.mark.lab  # They need root.
NOBODY, OWNER = 65534, 54321


def squashed(work):
    with ThreadPoolExecutor(1, initializer=ctypes.CDLL(None).setfsuid, initargs=[NOBODY]) as thread:
        return thread.submit(work).result()


@pytest.fixture
def home():
    """A user's private folder. pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, OWNER, OWNER)
        yield Path(folder)


def test_the_probe_writes_as_the_folders_owner(home):
    assert squashed(lambda: list(checkpoint(Path("/"), str(home), write=True)))[-1] == {"written": True, "error": ""}
    home.chmod(0o500)
    assert squashed(lambda: list(checkpoint(Path("/"), str(home), write=True)))[-1]["status"] == "failed"


def test_a_private_checkpoint_is_read_as_its_owner(home):
    folder = home / "job"
    assert not squashed(lambda: is_whole(folder, "t"))
    folder.mkdir()
    (folder / "weights").write_bytes(b"1")
    (folder / MANIFEST).write_text(json.dumps({"token": "t", "files": {"weights": hashlib.sha256(b"1").hexdigest()}}))
    assert squashed(lambda: is_whole(folder, "t"))
