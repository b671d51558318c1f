"""Rebuilds the table `plans` in Alembic's batch mode, in the database whose URL is the argument."""

import sys

import sqlalchemy
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy_engine import engine_for

with engine_for(sys.argv[1]).begin() as connection:
    operations = Operations(MigrationContext.configure(connection))
    with operations.batch_alter_table("plans", recreate="always") as batch:
        batch.add_column(sqlalchemy.Column("tier", sqlalchemy.Integer))
    operations.execute("UPDATE plans SET seats = seats * 10")
