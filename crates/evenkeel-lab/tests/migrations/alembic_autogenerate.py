"""Prints the tables that Alembic would drop. The arguments are a URL, and code that defines `include_name`."""

import sys

import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy_engine import engine_for

defined = {}
exec(sys.argv[2], defined)  # noqa: S102
with engine_for(sys.argv[1]).connect() as connection:
    context = MigrationContext.configure(connection, opts={"include_name": defined["include_name"]})
    for action, thing in compare_metadata(context, sqlalchemy.MetaData()):
        if action == "remove_table":
            print(thing.name)
