"""Runs a Django migration on the table `plans`, in the database whose URL is the argument."""

import sys
from urllib.parse import urlsplit

import django
import pymysql
from django.conf import settings
from django.db import connection, migrations, models
from django.db.migrations.state import ProjectState

pymysql.version_info = (2, 2, 1)  # Django asks for this much of the driver that PyMySQL stands in for.
pymysql.install_as_MySQLdb()

url = urlsplit(sys.argv[1])
engine = {"sqlite": "sqlite3", "postgres": "postgresql", "mysql": "mysql"}[url.scheme]
database = {"ENGINE": f"django.db.backends.{engine}", "NAME": url.path}
if url.hostname:
    database.update(NAME=url.path[1:], USER=url.username, PASSWORD=url.password, HOST=url.hostname, PORT=url.port)
settings.configure(DATABASES={"default": database})
django.setup()

state = ProjectState()
fields = [("id", models.IntegerField(primary_key=True)), ("seats", models.IntegerField(null=True))]
migrations.CreateModel("Plan", fields, {"db_table": "plans"}).state_forwards("shop", state)

migration = migrations.Migration("0002_tier", "shop")
migration.operations = [
    migrations.AddField("Plan", "tier", models.IntegerField(default=1)),
    migrations.AlterField("Plan", "seats", models.BigIntegerField(null=True)),
    migrations.RunSQL("UPDATE plans SET seats = seats * 10"),
]
with connection.schema_editor() as editor:
    migration.apply(state, editor)
