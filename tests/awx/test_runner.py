"""What ansible-runner does by default, and the command must not."""

import json
import os

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError, RepairError
from gpufleet.runner import run_playbook
from tests.site import environment


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a play that comes before the collection's playbook, and ends the run."""
    monkeypatch.setattr(os, "environ", environment(tmp_path))
    monkeypatch.chdir(tmp_path)

    def run(patience=300, **play):
        (tmp_path / "own.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, **play}]))
        run_playbook("doctor", ["own.yml"], lambda *_: None, patience=patience)

    return run


def test_a_large_result_arrives_whole_and_the_environment_is_not_on_disk(run):
    os.environ["A_TOKEN"] = "s3cret"
    copies = "lookup('pipe', 'grep -rls s3cre[t] $AWX_ISOLATED_DATA_DIR/../..; true')"
    with pytest.raises(InputError) as stopped:
        run(tasks=[{"ansible.builtin.fail": {"msg": "{{ 'x' * 800000 }}{{ " + copies + " }}"}}])
    assert (len(str(stopped.value)), str(stopped.value).lstrip("x")) == (800000, "")


def test_a_run_that_was_killed_has_not_succeeded(run):
    with pytest.raises(RepairError, match="killed"):
        run(hosts="{{ lookup('pipe', 'kill -KILL $PPID') }}")


def test_a_run_that_hangs_is_ended(run):
    with pytest.raises(RepairError, match="said nothing for 2s"):
        run(patience=2, tasks=[{"ansible.builtin.pause": {"minutes": 5}}])
