import asyncio
import getpass
import itertools
from datetime import datetime, timedelta, timezone

import pytest

import evenkeel
import evenkeel.aio
from evenkeel import Commit, Diff, PastValue


def test_the_history_says_who_changed_what_and_undoes_it(site, keel):
    key = "limits/a+b &é"
    first = keel.put(key, b"\xff\0")
    second = keel.commit(Commit(author="on-call", message="Slow down").put(key, "1"))

    newest = keel.log("limits/", limit=1)
    [record] = newest.records
    assert (record.version, record.author, record.message) == (second, "on-call", "Slow down")
    assert abs(datetime.now(timezone.utc) - record.time) < timedelta(hours=1)
    assert keel.log(before=newest.next).records[0].author.startswith(f"{getpass.getuser()}@")
    assert keel.show(second).diffs == (Diff(key, PastValue("present", b"\xff\0"), PastValue("present", b"1")),)
    assert [record.diffs[0].before.state for record in keel.history(key).records] == ["present", "absent"]
    assert (keel.get_at(key, first), keel.get_at("other", first)) == (b"\xff\0", None)

    reverted = keel.revert(second, message="Too slow")
    assert (keel.snapshot().version, keel.show(reverted).message) == (reverted, "Too slow")
    with pytest.raises(evenkeel.ConflictError, match="changed since"):
        keel.revert(second)

    site.connect(site.serve("--no-history").url).put(key, "unrecorded")
    assert keel.log().gaps == (range(4, 5),)


def test_the_asyncio_client_has_the_same(site):
    async def main():
        async with site.connect(front=evenkeel.aio) as keel:
            first, second = await keel.put("k", "1"), await keel.put("k", "2")
            assert (await keel.show(second)).diffs == (await keel.history("k")).records[0].diffs
            reverted = await keel.revert(second, author="lead")
            assert await keel.get_at("k", reverted) == await keel.get_at("k", first) == b"1"
            assert (await keel.log()).records[0].author == "lead"

    asyncio.run(main())


def test_a_scoped_client_caches_nothing_that_it_would_not_hear_of(site, caplog):
    tokens = site.folder / "tokens.toml"
    token = site.command("token", "billing", "--file", tokens, "--read", "in/", "--sessions")
    url = site.serve("--tokens", tokens).url
    with pytest.raises(evenkeel.UnauthorizedError, match="mirror no more"):
        site.connect(url, token=token)
    keel, loads = site.connect(url, token=token, mirror=["in/"]), itertools.count(1)
    load = keel.cached(depends=lambda key: key)(lambda key: next(loads))

    assert [load(key) for key in ["in/a", "in/a", "out/a", "out/a"]] == [1, 1, 2, 3]
    assert caplog.text.count("'out/a'") == 1
    assert [keel.hears_of(prefix) for prefix in ["in/a", "in", "out/"]] == [True, False, False]
    site.command("touch", "", "--prefix", "--settle")
    assert load("in/a") == 4
