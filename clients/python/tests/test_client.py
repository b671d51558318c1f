import pickle
import random
import ssl
import threading

import pytest
import trustme
from support import PATIENCE, eventually

import evenkeel
from evenkeel import Change, Commit, Freshness


def test_json_is_decoded_once_per_change_and_an_old_snapshot_stays_as_it_was(keel):
    first = keel.commit(Commit().put_json("a", {"é": [1]}).put("b", "{"))
    old = keel.snapshot()
    keel.put("b", "null")
    assert keel.snapshot().json("a") is old.json("a")
    assert [keel.snapshot().json(key, "absent") for key in "abc"] == [{"é": [1]}, None, "absent"]
    keel.commit(Commit().if_version("a", old.entry("a").version).put_json("a", 2))
    assert (keel.snapshot().json("a"), old.json("a"), old.version) == (2, {"é": [1]}, first)
    with pytest.raises(evenkeel.InvalidError, match="'b' is not JSON"):
        old.json("b")


def test_a_large_mirror_equals_a_dict_through_random_changes(keel):
    chance, model = random.Random(1), {}
    for round_number in range(40):
        commit = Commit()
        if chance.random() < 0.4:
            prefix = f"{chance.randrange(10_000):04}"[: chance.choice([0, 1, 1, 1, 2, 3])]
            commit.delete_prefix(prefix)
            model = {key: value for key, value in model.items() if not key.startswith(prefix)}
        for number in chance.sample(range(10_000), chance.choice([1, 900])):
            if chance.random() < 0.2:
                commit.delete(f"{number:04}")
                model.pop(f"{number:04}", None)
            else:
                model[f"{number:04}"] = str(round_number).encode()
                commit.put(f"{number:04}", str(round_number))
        keel.commit(commit)
        snapshot = keel.snapshot()
        for prefix in ("", "0", "42", "999"):
            listed = [(entry.key, entry.value) for entry in snapshot.list(prefix)]
            assert listed == sorted(item for item in model.items() if item[0].startswith(prefix))
        assert all(snapshot.get(f"{number:04}") == model.get(f"{number:04}") for number in range(0, 10_000, 7))


def test_an_empty_plan_writes_nothing_and_a_plans_own_conflict_is_raised(keel):
    version = keel.put("t/1", "x")
    assert keel.transact("t/", lambda snapshot: Commit()) == version
    with pytest.raises(evenkeel.ConflictError) as raised:
        keel.transact("t/", lambda snapshot: Commit().if_absent("t/1").put("t/1", "y"))
    assert pickle.loads(pickle.dumps(raised.value)).failed_condition == evenkeel.FailedCondition("absent", "t/1")


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda keel: keel.put("k", 7), "put_json"),
        (lambda keel: keel.put("k", bytes(2**20 + 1)), "1 MiB"),
        (lambda keel: keel.put("é" * 513, ""), "1026 bytes"),
        (lambda keel: keel.put("\ud800", ""), "surrogate"),
        (lambda keel: keel.put("k", "\ud800"), "surrogate"),
        (lambda keel: keel.commit({"k": "v"}), "evenkeel.Commit"),
        (lambda keel: Commit().put_json("k", float("nan")), "no JSON form"),
        (lambda keel: Commit(idempotency_key="a\r\nb: c"), "ASCII"),
        (lambda keel: keel.snapshot().get(b"k"), "give a str"),
        (lambda keel: keel.snapshot().get(""), "empty"),
        (lambda keel: keel.read(Freshness.at_least("7")), "not a version"),
        (lambda keel: keel.read(Freshness.at_least("a\r\nb: c")), "not a version"),
        (lambda keel: keel.read(Freshness.max_age(-1)), "seconds"),
        (lambda keel: keel.settle(timeout=-1), "seconds"),
    ],
)
def test_bad_input_is_named(keel, act, words):
    with pytest.raises(evenkeel.InvalidError, match=words):
        act(keel)


def test_a_listener_has_run_before_its_version_is_confirmed(site):
    slow, other, go_on, heard = site.connect(name="slow"), site.connect(), threading.Event(), []
    slow.listen(lambda update: (go_on.wait(PATIENCE), heard.append(update)))
    version = other.put("k", "x")
    with pytest.raises(evenkeel.TimeoutError) as raised:
        other.settle(version, timeout=1)
    assert "slow" in [blocker.name for blocker in raised.value.blockers]
    go_on.set()
    other.settle(version)
    [update] = heard
    assert (update.changes, update.reset, update.snapshot.get("k")) == ((Change("put", "k"),), False, b"x")
    assert update.changes[0].affects("k")


def test_a_listener_that_fails_or_waits_for_its_client_gets_a_reset_and_the_others_still_hear(keel, caplog):
    heard, resets = [], []
    keel.listen(lambda update: resets.append(update.snapshot.get("k")) if update.reset else keel.put("loop", "x"))
    stop = keel.listen(lambda update: heard.append(keel.snapshot().get("k")))
    keel.put("k", "one")
    stop()
    keel.put("k", "two")
    assert heard == [b"one"]
    assert resets == [b"one", b"two"]
    assert "a listener cannot wait" in caplog.text


def test_a_client_is_stale_for_as_long_as_a_listener_cannot_drop_what_it_holds(site):
    keel, writer = site.connect(lease=2), site.connect(name="b")
    held, is_broken = {"k": "old"}, True

    def forget(update):
        if is_broken:
            raise OSError("the disk is full")
        held.clear()

    keel.listen(forget)
    writer.settle(writer.touch("k"), timeout=60)
    assert not keel.is_fresh
    with pytest.raises(evenkeel.StaleError, match="a listener keeps failing"):
        keel.snapshot()
    is_broken = False
    eventually(lambda: keel.is_fresh)
    assert held == {}


def test_a_closed_client_says_so_and_leaves_nothing(site):
    threads = set(threading.enumerate())
    with site.connect() as keel:
        assert site.members() == ["a"]
    assert site.members() == []
    assert set(threading.enumerate()) <= threads
    with pytest.raises(evenkeel.StaleError, match="closed"):
        keel.snapshot()
    with pytest.raises(evenkeel.UnavailableError, match="closed"):
        keel.put("k", "x")


@pytest.mark.parametrize(
    ("url", "options", "words"),
    [
        ("", {}, "one store's URL"),
        (["memory:", "memory:"], {}, "one store's URL"),
        ("http://me:hunter2@127.0.0.1:1", {}, "`token`"),
        ("http://127.0.0.1:port", {}, "a port"),
        ("http://127.0.0.1:1", {"token": "hunter2\n"}, "line end"),
        ("http://127.0.0.1:1", {"password": "hunter2"}, "only for a store"),
        ("memory:", {"token": "hunter2"}, "only for http"),
        ("memory:", {"mirror": "limits/"}, "list of prefixes"),
        ("memory:", {"lease": 0.5}, "lease"),
        ("oracle://me:hunter2@127.0.0.1:1/app", {}, "postgres"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is(url, options, words, caplog):
    with pytest.raises(evenkeel.InvalidError, match=words) as raised:
        evenkeel.connect(url, **options)
    assert "hunter2" not in f"{raised.value!r}{caplog.text}"


def test_a_shared_server_must_have_the_namespace_and_the_lease_that_are_asked_for(site):
    server = site.serve("--lease", "1m")
    for option, value in {"namespace": "other", "lease": 15}.items():
        with pytest.raises(evenkeel.InvalidError, match=option):
            site.connect(server.url, **{option: value})


def test_a_server_that_is_down_is_passed_over_and_no_proxy_is_used(site, monkeypatch):
    up, down = site.serve(), site.serve()
    down.kill()
    monkeypatch.setenv("http_proxy", down.url)
    assert site.connect([down.url, up.url]).snapshot().list() == []
    with pytest.raises(evenkeel.UnavailableError, match=down.address):
        site.connect(down.url)


def test_https_needs_a_trusted_certificate_and_the_token(site):
    authority, context, token = trustme.CA(), ssl.create_default_context(), "a-long-enough-secret-word"
    authority.configure_trust(context)
    certificate, (chain, key, tokens) = authority.issue_cert("127.0.0.1"), (site.folder / name for name in "ckt")
    certificate.cert_chain_pems[0].write_to_path(chain)
    certificate.private_key_pem.write_to_path(key)
    tokens.write_text(token)
    url = site.serve("--tls-cert", chain, "--tls-key", key, "--token-file", tokens).url

    with pytest.raises(evenkeel.IncompatibleError, match="ssl_context"):
        site.connect(url, token=token)
    with pytest.raises(evenkeel.UnauthorizedError):
        site.connect(url, token="another", ssl_context=context)
    keel = site.connect(url, token=token, ssl_context=context)
    keel.put("k", "x")
    assert keel.snapshot().get("k") == b"x"
    assert token not in repr(keel)


def test_a_settle_may_wait_longer_than_one_request_can(keel):
    version = keel.put("k", "v")
    assert keel.settle(version, timeout=3600) == version
