"""The store: each host's record, the fleet's, and the append-only event log, in SQLite or PostgreSQL."""
