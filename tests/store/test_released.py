"""Each format_N.sql is the dump of a store that a release wrote, with a host in every state. It never changes."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import to_json
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store import schema
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.outbox import Outbox
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store
from tests.decisions.rig import Rig

DUMPS = sorted(Path(__file__).parent.glob("format_*.sql"))


@pytest.fixture(params=DUMPS, ids=lambda dump: dump.stem)
def released(request, tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.db")) as database:
        database.executescript(request.param.read_text())
        yield Store(str(tmp_path / "store.db")), database


def kept(old, new):
    """What `new` holds in the places that `old` has."""
    if isinstance(old, dict):
        return {key: kept(value, new[key]) for key, value in old.items()}
    return [kept(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def test_every_format_has_a_dump():
    assert [dump.stem for dump in DUMPS] == [f"format_{number + 1}" for number in range(int(schema.REVISION))]


def test_it_opens_whole(released):
    store, database = released
    written = {
        table: {name: json.loads(record) for name, record in database.execute(f"SELECT name, record FROM {table}")}
        for table in ("hosts", "memories", "fleet")
    }
    written["fleet"] = written["fleet"]["fleet"]
    assert kept(written, json.loads(to_json(store.records(written["memories"])))) == written
    assert [(event.at, event.summary) for event in store.events()] == database.execute(
        "SELECT at, summary FROM events ORDER BY id"
    ).fetchall()
    assert [(waiting.id,) for waiting in Outbox(store.location).waiting()] == database.execute(
        "SELECT event FROM outbox ORDER BY event"
    ).fetchall()


def test_an_approval_from_before_the_upgrade_is_used_once(released):
    store, _ = released
    records = store.records(store.records().hosts)
    rig = Rig(len(records.hosts), gpus=1, now=records.hosts["node-7"].swept_at, first_sweep=False, max_repairs=4)
    rig.records = records
    rig.machines["node-7"].ours = True
    rig.fault(79, "node-7")
    rig.order("resume", by="operator")
    assert rig.run("1h").repairs("node-7") == ["reboot"]
