"""Alembic's entry point. The store passes in a connection that already holds its lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
