"""What goes wrong in other tools that keep local caches in step. Forks and transactions have files of their own."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from relay import Link, Relay
from support import PATIENCE, eventually

import evenkeel
from evenkeel import Commit, Freshness


def cached_from(keel, source):
    return keel.cached(depends=lambda key: key)(lambda key: source.get(key))


def test_while_the_database_is_away_a_cache_answers_every_read_rightly_and_all_mends_with_no_restart(
    site, server_database
):
    link = Link(site, server_database.address)
    keel = site.connect(server_database.url(address=link.address), lease=2, timeout=1)
    source = {"rows/1": 0}
    row = cached_from(keel, source)
    keel.put("k", "old")
    assert row("rows/1") == 0

    link.cut()
    source["rows/1"] = 1
    site.command("put", "k", "new")
    site.command("touch", "rows/1", "--settle")
    with pytest.raises(evenkeel.StaleError):
        keel.snapshot()
    for number in range(1, 1000):
        source["rows/1"] = number
        assert row("rows/1") == number
    with pytest.raises((evenkeel.UnavailableError, evenkeel.IndeterminateError)):
        keel.put("other", "x")

    link.mend()
    assert eventually(keel.snapshot).get("k") == b"new"
    assert row("rows/1") == 999
    eventually(lambda: row("rows/1") == 999 and row.cache_info().size == 1)


def test_an_invalidation_whose_answer_is_lost_comes_again(site):
    relay = Relay(site, site.serve())
    row = cached_from(site.connect(relay.url), source := {"rows/1": "old"})
    assert row("rows/1") == "old"
    losses = [False, False]
    relay.on_answer = lambda path: losses.pop() if losses and path.endswith("/sync") else True
    source["rows/1"] = "new"
    site.command("touch", "rows/1", "--settle")
    assert not losses
    assert row("rows/1") == "new"


def test_a_read_sends_nothing_and_neither_does_a_fill_or_an_eviction(site):
    relay = Relay(site, site.serve("--lease", "1h"))
    keel = site.connect(relay.url)
    row = cached_from(keel, {})
    version = site.command("touch", "rows/1", "--settle")
    before = len(relay.paths)
    for number in range(100):
        assert row(f"rows/{number % 10}") is None
        assert keel.snapshot().get("k") is None
        assert keel.read().version == keel.read(Freshness.at_least(version)).version == version
        assert keel.read(Freshness.max_age(3600)).version == version
    assert relay.paths[before:] == []

    version = site.command("touch", "rows/1", "--settle")
    assert row.cache_info().invalidations == 1
    assert {path.rsplit("/", 1)[1] for path in relay.paths[before:]} == {"sync"}
    assert site.command("settle") == version


@pytest.mark.parametrize("key", [7, b"rows/7", None, object(), f"rows/{object()}", ["rows/7", 7]], ids=type)
def test_a_key_with_no_stable_text_form_is_refused(keel, key):
    with pytest.raises(evenkeel.InvalidError, match="stable"):
        keel.cached(depends=lambda: key)(lambda: "value")()
    with pytest.raises(evenkeel.InvalidError, match="stable"):
        keel.touch(key)


def test_an_outage_that_outlasts_the_history_ends_in_a_reset_that_drops_old_permissions(site):
    keel, updates = site.connect(lease=2), []
    keel.put("grants/old", "x")
    keel.listen(updates.append)
    permission = cached_from(keel, source := {"roles/1": "admin"})
    assert permission("roles/1") == "admin"
    (site.folder / "frozen").touch()
    site.kill_engine()

    source["roles/1"] = "guest"
    for command in ("touch roles/1", "delete grants/old", "put grants/new x", "prune --older-than 0s"):
        site.command(*command.split())
    (site.folder / "frozen").unlink()
    eventually(lambda: [entry.key for entry in keel.snapshot().list()] == ["grants/new"])
    assert updates[0].reset
    assert permission("roles/1") == "guest"


def test_an_answer_that_came_late_does_not_prolong_the_deadline(ahead, site):
    relay = Relay(site, site.serve("--lease", "1h"))
    keel = site.connect(relay.url)
    held = relay.hold("/sync")
    version = site.command("touch", "k")
    late = held.get(timeout=PATIENCE)
    ahead[0] = 3600
    late.set()
    next_answer = held.get(timeout=PATIENCE)
    assert keel.read(Freshness.ANY).version == version
    assert not keel.is_fresh
    relay.on_answer = lambda path: True
    next_answer.set()
    eventually(lambda: keel.is_fresh)


def test_a_commit_whose_answer_is_lost_is_sent_again_and_applies_once(site):
    relay = Relay(site, site.serve())
    keel, losses = site.connect(relay.url), [False, False]
    relay.on_answer = lambda path: losses.pop() if losses and path == "/v1/commit" else True
    version = keel.commit(Commit().if_absent("k").put("k", "x"))
    assert relay.paths.count("/v1/commit") == 3
    assert keel.snapshot().entry("k").version == version == site.command("settle")


def test_a_commit_that_never_gets_an_answer_is_indeterminate(site):
    relay = Relay(site, site.serve())
    keel = site.connect(relay.url, timeout=0.5)
    relay.on_answer = lambda path: path != "/v1/commit"
    with pytest.raises(evenkeel.IndeterminateError, match="idempotency key"):
        keel.put("k", "x")


def test_a_commit_that_never_left_is_unavailable(site):
    server = site.serve()
    keel = site.connect(server.url, timeout=0.5)
    server.kill()
    with pytest.raises(evenkeel.UnavailableError, match="cannot reach"):
        keel.put("k", "x")


def test_a_client_that_cannot_catch_up_with_its_own_commit_is_stale_until_it_has_asked_again(site):
    relay = Relay(site, site.serve("--lease", "1h"))
    keel = site.connect(relay.url, timeout=2)
    keel.settle(keel.put("k", "old"))
    held = relay.hold("/sync")
    keel.put("k", "new")
    with pytest.raises(evenkeel.StaleError):
        keel.snapshot()

    held.get(timeout=PATIENCE).set()
    later = held.get(timeout=PATIENCE)
    assert not keel.is_fresh
    relay.on_answer = lambda path: True
    later.set()
    assert eventually(keel.snapshot).get("k") == b"new"


def test_a_settle_goes_on_with_another_server_when_its_own_dies(site):
    first, second = site.serve("--lease", "3s"), site.serve("--lease", "3s")
    keel, go_on = site.connect(f"{(relay := Relay(site, first)).url}, {second.url}"), threading.Event()
    site.connect(second.url, name="slow").listen(lambda update: go_on.wait(PATIENCE))
    version = keel.put("k", "x")
    with ThreadPoolExecutor(1) as pool:
        settled = pool.submit(keel.settle, version)
        eventually(lambda: "/v1/settle" in relay.paths)
        first.kill()
        go_on.set()
        assert settled.result(PATIENCE) == version


def test_a_store_that_was_replaced_by_another_leaves_the_client_stale_with_what_it_had(site):
    other = site.serve("--lease", "2s", "--namespace", "other")
    own = site.serve("--lease", "2s")
    keel = site.connect([own.url, other.url])
    eventually(lambda: keel.put("k", "x"))
    own.kill()
    eventually(lambda: not keel.is_fresh)
    with pytest.raises(evenkeel.StaleError):
        keel.read()
    assert keel.read(Freshness.ANY).get("k") == b"x"
    own.start()
    assert eventually(keel.snapshot).get("k") == b"x"


def test_a_commit_that_is_refused_after_an_unanswered_attempt_can_never_apply(site):
    relay, answers = Relay(site, site.serve()), iter([False])
    keel = site.connect(relay.url)
    keel.put("lock", "theirs")
    relay.on_answer = lambda path: path != "/v1/commit" or next(answers, True)
    commit = Commit(idempotency_key="once").if_absent("lock").put("lock", "mine")
    with pytest.raises(evenkeel.ConflictError):
        keel.commit(commit)
    keel.delete("lock")
    # As the first attempt would, had it been held up on its way.
    with pytest.raises(evenkeel.ConflictError, match="refused or given up"):
        keel.commit(commit)
