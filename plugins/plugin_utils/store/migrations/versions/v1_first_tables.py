"""Records of hosts and of the fleet, the event log, and the messages that wait."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    for table in ("hosts", "memories", "fleet"):
        op.create_table(
            table, sa.Column("name", sa.Text, primary_key=True), sa.Column("record", sa.Text, nullable=False)
        )
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("incident", sa.Integer),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "summary", "host", "actor", "data")),
        sqlite_autoincrement=True,
    )
    op.create_index("events_by_host", "events", ["host", "id"])
    op.create_index("events_by_kind", "events", ["kind", "at"])
    op.create_table(
        "cursors",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("event", sa.BigInteger, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
    )
    op.create_table(
        "outbox",
        sa.Column("event", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("told", sa.Text, nullable=False),
        sa.Column("tries", sa.Integer, nullable=False),
        sa.Column("claimed_until", sa.Double, nullable=False),
    )
