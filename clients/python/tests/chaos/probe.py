#!/usr/bin/env python3
"""Puts the client behind the routes that the lab's chaos run calls, so that its checkers can judge it.

Usage: probe.py NAME LEASE_SECONDS OUTSIDE_DIRECTORY URL...
"""

import json
import logging
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

# The client beside this file, which may be a copy that was broken on purpose.
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "src"))

import evenkeel
from evenkeel import Commit, Freshness

STATUSES = {"conflict": 412, "unknown_version": 409, "stale": 503, "unavailable": 503, "incompatible": 503}

logging.basicConfig(level=logging.INFO)
name, lease, outside, *urls = sys.argv[1:]
keel = evenkeel.connect(urls if len(urls) > 1 else urls[0], name=name, lease=float(lease))


@keel.cached(depends=lambda key: key)
def generation(key):
    return int(Path(outside, key).read_text())


def commit_of(body):
    commit = Commit()
    for condition in body["if"]:
        if "prefix" in condition:
            commit.if_unchanged(condition["prefix"], condition["unchanged_since"])
        else:
            (commit.if_present if condition["exists"] else commit.if_absent)(condition["key"])
    for op in body["ops"]:
        getattr(commit, op["op"])(*(op[part] for part in ("key", "value") if part in op))
    return commit


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        try:
            self.route()
        except evenkeel.Error as error:
            self.reply({"kind": error.kind, "detail": str(error)}, STATUSES.get(error.kind, 504))

    do_POST = do_GET

    def route(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        if self.path == "/v1/commit":
            self.reply({"version": keel.commit(commit_of(body))})
        elif self.path == "/v1/settle":
            self.reply({"version": keel.settle(body["version"], prefix=body["prefix"], timeout=8)})
        elif self.path.startswith("/cached/"):
            held = keel.read(Freshness.ANY).version
            self.reply({"held": held, "generation": generation(self.path.removeprefix("/cached/"))})
        elif self.path.startswith("/v1/entries/"):
            snapshot = self.snapshot()
            entry = snapshot.entry(self.path.removeprefix("/v1/entries/"))
            headers = {"Evenkeel-Version": snapshot.version, "ETag": entry.version if entry else ""}
            self.reply(entry.value if entry else b"", 200 if entry else 404, headers)
        else:
            snapshot = self.snapshot()
            entries = snapshot.list(self.path.partition("?prefix=")[2])
            entries = [{"key": it.key, "value": it.value.decode(), "version": it.version} for it in entries]
            self.reply({"version": snapshot.version, "entries": entries})

    def snapshot(self):
        if version := self.headers["Evenkeel-Min-Version"]:
            return keel.read(Freshness.at_least(version))
        ages = {"no-cache": Freshness.LATEST, "max-age=1": Freshness.max_age(1), "max-stale": Freshness.ANY}
        return keel.read(ages[age]) if (age := self.headers["Cache-Control"]) else keel.snapshot()

    def reply(self, answer, status=200, headers=None):
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response_only(status)
        for header in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    # Requests wait here while the process is frozen.
    request_queue_size = 1024


server = Server(("127.0.0.1", 0), Handler)
print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
