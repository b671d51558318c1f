"""Runs the scenarios that every client must pass. Their README gives the vocabulary."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import yaml
from support import PATIENCE, PROJECT, eventually

import evenkeel
from evenkeel import Commit, Freshness, Prefix

FILES = sorted((PROJECT.parent / "scenarios").glob("*.yaml"))
SCENARIOS = [scenario for file in FILES for scenario in yaml.safe_load(file.read_text("utf-8"))]
NEEDED_FOR = {"pin": "pins", "claim": "claims", "intent": "intents", "reconcile": "reconcilers"}
RUN = [scenario for scenario in SCENARIOS if "needs" not in scenario]


@pytest.mark.parametrize("engines", ["child", "shared"])
@pytest.mark.parametrize("scenario", RUN, ids=lambda scenario: scenario["name"].replace(" ", "_"))
def test_scenario(site, scenario, engines):
    runner = Runner(site, scenario.get("lease", 15), is_shared=engines == "shared")
    for step in scenario["steps"]:
        print(step)
        check = partial(runner.check, step)
        eventually(check) if step.get("eventually") else check()


def test_only_the_scenarios_that_use_what_python_lacks_are_skipped():
    assert RUN
    for scenario in SCENARIOS:
        used = {NEEDED_FOR[step["do"]] for step in scenario["steps"] if step["do"] in NEEDED_FOR}
        assert set(scenario.get("needs", ())) == used, scenario["name"]
        assert (scenario in RUN) == (not used), scenario["name"]


def as_bytes(value):
    return bytes.fromhex(value["hex"]) if isinstance(value, dict) else value if value is None else value.encode()


class Actor:
    """A client, with its cache and its listener."""

    def __init__(self, keel, source):
        self.keel, self.loads, self.heard, self.stall = keel, Counter(), [], None
        keel.listen(self.hear)

        @keel.cached(depends=lambda key: Prefix(key) if key.endswith("/") else key)
        def cached(key):
            self.loads[key] += 1
            value, stall, self.stall = source.get(key), self.stall, None
            if stall:
                stall()
            return value

        self.cached = cached

    def hear(self, update):
        self.heard += ["reset"] if update.reset else [f"{change.op} {change.key}" for change in update.changes]


class Runner:
    """Each verb is a method, so a field that it does not know is an error."""

    def __init__(self, site, lease, is_shared):
        self.site, self.lease = site, lease
        self.servers = [site.serve("--lease", f"{lease}s") for _ in range(2)] if is_shared else []
        self.actors, self.versions, self.texts, self.killed = {}, {}, {}, None

    def check(self, step):
        fields = {"conditions" if name == "if" else name: value for name, value in step.items()}
        verb, self.by, name = fields.pop("do"), fields.pop("by", "a"), fields.pop("as", None)
        expected, kind, failed, _ = (fields.pop(field, None) for field in ("expect", "error", "failed", "eventually"))
        act = partial(getattr(self, verb), **fields)
        if kind:
            with pytest.raises(evenkeel.Error) as raised:
                act()
            assert raised.value.kind == kind, raised.value
            assert not failed or raised.value.failed_condition == evenkeel.FailedCondition(**failed)
            return
        result = act()
        if name:
            self.versions[name] = result
        if "expect" in step:
            meaning = {"get": as_bytes, "commit": self.versions.get, "settle": self.versions.get}.get(verb)
            assert result == (meaning(expected) if meaning else expected)

    @property
    def actor(self):
        return self.actors[self.by]

    @property
    def own_servers(self):
        return self.servers if self.by == "a" else self.servers[::-1]

    def start(self, mirror=None):
        urls = [server.url for server in self.own_servers] or None
        keel = self.site.connect(urls, name=f"client-{self.by}", mirror=mirror, lease=self.lease)
        self.actors[self.by] = Actor(keel, self.texts)

    def close(self):
        self.actor.keel.close()

    def commit(self, ops, conditions=(), idempotency_key=None):
        commit = Commit(idempotency_key=idempotency_key)
        for kind, key, *version in conditions:
            getattr(commit, f"if_{kind}")(key, *map(self.versions.get, version))
        for op, key, *value in ops:
            commit.touch(Prefix(key)) if op == "touch_prefix" else getattr(commit, op)(key, *map(as_bytes, value))
        return self.actor.keel.commit(commit)

    def fill(self, prefix, count):
        puts = [("put", f"{prefix}{number:05}", str(number)) for number in range(count)]
        *_, last = (self.commit(puts[first : first + 1000]) for first in range(0, count, 1000))
        return last

    def get(self, key, at_least=None, max_age=None, freshness=None):
        keel = self.actor.keel
        if at_least:
            return keel.read(Freshness.at_least(self.versions[at_least])).get(key)
        if max_age is not None:
            return keel.read(Freshness.max_age(max_age)).get(key)
        return (keel.read(getattr(Freshness, freshness.upper())) if freshness else keel.snapshot()).get(key)

    def list(self, prefix):
        return [entry.key for entry in self.actor.keel.snapshot().list(prefix)]

    def count(self, prefix):
        return len(self.list(prefix))

    def transact(self, prefix, key, rival):
        plans = []

        def plan(snapshot):
            if not plans:
                self.actors[rival].keel.put(f"{prefix}rival", "")
            plans.append(snapshot)
            return Commit().put(key, str(len(snapshot.list(prefix))))

        self.actor.keel.transact(prefix, plan)
        return len(plans)

    def settle(self, version=None, **options):
        return self.actor.keel.settle(version and self.versions[version], **options)

    def source(self, key, value):
        self.texts[key] = value

    def cached(self, key):
        return self.actor.cached(key)

    def loads(self, key):
        return self.actor.loads[key]

    def begin_load(self, key):
        has_read, self.go_on = threading.Event(), threading.Event()
        self.actor.stall = lambda: (has_read.set(), self.go_on.wait(PATIENCE))
        self.reader = self.site.cleanup.enter_context(ThreadPoolExecutor(1)).submit(self.actor.cached, key)
        assert has_read.wait(PATIENCE)

    def end_load(self):
        self.go_on.set()
        return self.reader.result(PATIENCE)

    def heard(self, changes):
        heard = set(self.actor.heard)
        assert heard >= set(changes)
        assert "reset" in changes or "reset" not in heard
        self.actor.heard.clear()

    def kill(self):
        if not self.servers:
            self.site.kill_engine(f"client-{self.by}")
            return
        if self.killed:
            self.killed.start()
        self.killed = next(server for server in self.own_servers if server is not self.killed)
        self.killed.kill()

    def freeze(self):
        self.site.freeze()

    def thaw(self):
        self.site.thaw()

    def backup(self):
        self.site.backup()

    def restore(self):
        self.site.restore()
