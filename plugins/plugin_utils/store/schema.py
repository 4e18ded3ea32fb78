"""The tables as they are now. `migrations/` leads an older store here."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, MetaData, Table, Text

REVISION = "1"

metadata = MetaData()

# Each `record` is the JSON of a class in core.records: HostRecord, Memory and FleetRecord.
hosts = Table(
    "hosts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("record", Text, nullable=False),
)

memories = Table(
    "memories",
    metadata,
    Column("name", Text, primary_key=True),
    Column("record", Text, nullable=False),
)

fleet = Table(
    "fleet",
    metadata,
    Column("name", Text, primary_key=True),
    Column("record", Text, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("incident", Integer),
    Column("actor", Text, nullable=False),
    Column("data", Text, nullable=False),
    Index("events_by_host", "host", "id"),
    Index("events_by_kind", "kind", "at"),
    sqlite_autoincrement=True,  # A cursor would miss an id that is used again after pruning.
)

# How far a reader of the event log has got, and when it last read.
cursors = Table(
    "cursors",
    metadata,
    Column("name", Text, primary_key=True),
    Column("event", BigInteger, nullable=False),
    Column("at", Double, nullable=False),
)

# The events that someone has yet to be told about. `told` is a JSON list of digests of the URLs that have them.
outbox = Table(
    "outbox",
    metadata,
    Column("event", BigInteger, primary_key=True, autoincrement=False),
    Column("told", Text, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("claimed_until", Double, nullable=False),
)
