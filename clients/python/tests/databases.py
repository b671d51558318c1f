"""A new database, with a table of plans, on each kind of store that has SQL."""

import secrets
import sqlite3
from contextlib import closing

import psycopg
import pymysql
from support import PATIENCE, required

# The throw-away servers' account, as in evenkeel-lab.
USER, PASSWORD = "lab_admin", "lab-secret-4c1d"


class Database:
    def __init__(self, site, kind):
        self.kind, self.name, self._site = kind, str(site.path), site
        if kind != "sqlite":
            self.address, self.name = required(f"EVENKEEL_TEST_{kind.upper()}"), f"python_{secrets.token_hex(6)}"
            self.host, self.port = self.address.rsplit(":", 1)
            with closing(self._open("postgres" if kind == "postgres" else None, autocommit=True)) as admin:
                admin.cursor().execute(f"CREATE DATABASE {self.name}")
            site.url = self.url()
        self.run("CREATE TABLE plans (id INTEGER PRIMARY KEY, name VARCHAR(20))")
        self.run("INSERT INTO plans VALUES (7, 'old')")

    def url(self, scheme=None, address=None):
        if self.kind == "sqlite":
            return f"{scheme or 'sqlite'}:///{self.name}"
        return f"{scheme or self.kind}://{USER}:{PASSWORD}@{address or self.address}/{self.name}"

    def connect(self):
        return self._site.cleanup.enter_context(closing(self._open(self.name)))

    def run(self, sql):
        with closing(self._open(self.name)) as connection, closing(connection.cursor()) as cursor:
            cursor.execute(sql)
            row = cursor.fetchone() if cursor.description else None
            connection.commit()
        return row and row[0]

    def cached_plan(self, keel):
        @keel.cached(depends=lambda plan_id: f"plans/{plan_id}")
        def plan(plan_id):
            return self.run(f"SELECT name FROM plans WHERE id = {plan_id}")

        assert plan(7) == "old"
        return plan

    def _open(self, name, **options):
        if self.kind == "sqlite":
            return sqlite3.connect(name, timeout=PATIENCE)
        options |= {"host": self.host, "port": int(self.port), "user": USER, "password": PASSWORD}
        if self.kind == "postgres":
            return psycopg.connect(dbname=name, **options)
        return pymysql.connect(database=name, ssl_disabled=True, **options)
