"""The same tests on SQLite and on a real PostgreSQL."""

import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine, inspect, text

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import Draft
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError, StoreError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.records import Records
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store import schema
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.retention import Retention
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store
from tests.decisions.rig import EVERYTHING, Rig
from tests.lab.postgres import PASSWORD
from tests.site import UNATTENDED, Site


@pytest.fixture(params=["sqlite", pytest.param("postgres_url", marks=pytest.mark.lab)])
def setting(request, tmp_path):
    return (
        str(tmp_path / "new folder/store.db") if request.param == "sqlite" else request.getfixturevalue(request.param)
    )


def count(store, note="counted"):
    def add_one(records, now):
        draft = Draft(records, now)
        record = draft.edit("node-1")
        record.incidents += 1
        draft.log("note", note, record, text=note)
        return draft.plan

    return store.change(add_one)


def connect(store):
    return create_engine(store.location.url, poolclass=NullPool).begin()


def execute(store, *statements):
    with connect(store) as connection:
        for statement in statements:
            connection.execute(text(statement))


def test_a_whole_incident_is_read_back_as_it_was_written(setting):
    store = Store(setting)

    class Stored(Rig):
        def _save(self, plan):
            store.change(lambda *_: plan)
            super()._save(plan)
            assert store.records(self.machines) == self.records
            return plan

    rig = Stored(2, consent={"xid_79": EVERYTHING})
    rig.job(kind="checkpointable")
    rig.fault(79)
    assert rig.run("1h", every="30m").state() == "eligible"
    assert [(e.at, e.kind, e.summary) for e in store.events()] == [(e.at, e.kind, e.summary) for e in rig.events]
    assert [event.data["action"] for event in store.events("node-1", ["action"], since=rig.now)] == ["restore"]


def test_the_migrations_give_the_schema(setting):
    count(store := Store(setting))
    with connect(store) as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_overlapping_changes_take_turns(setting):
    count(store := Store(setting))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: count(Store(setting)), range(19)))
    assert (store.records().hosts["node-1"].incidents, len(store.events())) == (20, 20)


def test_reading_and_check_mode_create_nothing(setting):
    store = Store(setting, read_only=True)
    assert count(store).events
    assert (store.records(), store.events()) == (Records(), [])
    if store.location.file:
        assert not store.location.file.parent.exists()
    else:
        with connect(store) as connection:
            assert inspect(connection).get_table_names() == []


def test_a_change_that_fails_halfway_saves_nothing(setting):
    count(store := Store(setting))
    execute(store, "DROP TABLE events")
    with pytest.raises(StoreError, match="events"):
        count(store)
    assert store.records().hosts["node-1"].incidents == 1


def test_text_stays_text(setting):
    note = "'); DROP TABLE hosts; -- %s :name {{ x }} \N{SNOWMAN}\0"
    count(store := Store(setting), note)
    assert [event.data["text"] for event in store.events(mentions=note)] == [note]
    assert store.events(mentions="%") == []


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE alembic_version SET version_num = '999'", "has format 999, which this gpufleet does not know"),
        ("UPDATE hosts SET record = '{'", "table hosts is damaged"),
    ],
)
def test_a_newer_or_damaged_store_is_refused(setting, damage, message):
    count(store := Store(setting))
    execute(store, damage)
    for use in (store.records, lambda: count(store), lambda: Retention(store.location).find(0)):
        with pytest.raises(StoreError, match=message):
            use()


def test_a_full_disk_is_named_and_saves_nothing(setting):
    count(store := Store(setting))
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    if store.location.file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (store.location.file.stat().st_size, limits[1]))
    else:
        # The server's own error, without filling the disk under it.
        execute(
            store,
            "CREATE FUNCTION no_room() RETURNS trigger AS $$ BEGIN RAISE disk_full; END $$ LANGUAGE plpgsql",
            "CREATE TRIGGER no_room BEFORE INSERT ON events EXECUTE FUNCTION no_room()",
        )
    try:
        with pytest.raises(StoreError, match=r"nothing more is done: .*disk"):
            count(store, os.urandom(50_000).hex())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert count(Store(setting, read_only=True)).records.hosts["node-1"].incidents == 2


def test_a_file_that_is_no_store_never_looks_empty(tmp_path):
    (tmp_path / "store.db").write_text("a list of hosts\n" * 20)
    with pytest.raises(StoreError, match="not a database"):
        Store(str(tmp_path / "store.db")).records()


@pytest.mark.parametrize(
    "mistyped",
    [
        "postgresql:/me:s3cret@db/fleet",
        "postgresql://me:s3cret@db:port/fleet",
        "postgresql://me:p@s3cret@db/fleet",
        "mysql://me:s3cret@db/fleet",
        "me:s3cret@db/fleet",
        "host=db password=s3cret",
    ],
)
def test_a_mistyped_url_is_refused_without_its_password(mistyped):
    with pytest.raises(InputError, match="gpufleet_store") as refusal:
        Store(mistyped)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.lab
def test_a_wrong_password_is_not_shown(postgres_url):
    with pytest.raises(StoreError, match="password authentication failed") as refusal:
        Store(postgres_url.replace(PASSWORD, "mistaken")).records()
    assert "mistaken" not in str(refusal.value)


@pytest.mark.lab
def test_a_sweep_without_its_store_does_nothing_and_says_why(tmp_path, postgres, postgres_url):
    site = Site.standin(tmp_path, hosts=1, store=postgres_url, **UNATTENDED)
    site.host.xid(79)
    postgres.stop()
    ran = site.sweep("-v", status=2)
    assert "cannot be used, so nothing more is done: connection failed" in ran.stdout
    assert PASSWORD not in ran.stdout + ran.stderr
    assert (site.host.boots, site.scheduler.closed("node-1")) == (0, False)
