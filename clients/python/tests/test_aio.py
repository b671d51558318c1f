import asyncio
import functools
import itertools

import pytest
from support import eventually

import evenkeel
import evenkeel.aio
from evenkeel import Commit, Freshness


@pytest.fixture
def keel(site):
    keel = site.connect(front=evenkeel.aio)
    yield keel
    asyncio.run(keel.close())


def in_event_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    return run


@in_event_loop
async def test_it_writes_reads_and_settles(site, keel):
    assert await keel is keel
    version = await keel.put("k", "one")
    assert keel.snapshot().get("k") == b"one"
    assert await keel.settle(version) == version
    with pytest.raises(evenkeel.ConflictError):
        await keel.commit(Commit().if_absent("k").put("k", "two"))
    site.command("put", "k", "three")
    assert (await keel.read(Freshness.LATEST)).get("k") == b"three"
    await keel.delete("k")
    assert (await keel.read()).get("k") is None


@in_event_loop
async def test_tasks_that_transact_together_lose_no_update(keel):
    async def plan(snapshot):
        await asyncio.sleep(0)
        return Commit().put_json("n/count", snapshot.json("n/count", 0) + 1)

    await asyncio.gather(*(keel.transact("n/", plan) for _ in range(8)))
    assert keel.snapshot().json("n/count") == 8


@in_event_loop
async def test_a_start_that_fails_is_raised_on_entering():
    with pytest.raises(evenkeel.InvalidError):
        async with evenkeel.aio.connect("memory:", namespace="Not One"):
            pytest.fail("it started")


def stalled(keel, error=None):
    began, go_on, numbers = asyncio.Event(), asyncio.Event(), itertools.count(1)

    @keel.cached(depends="k")
    async def read():
        if (number := next(numbers)) == 1:
            began.set()
            await go_on.wait()
            if error:
                raise error
        return number

    return read, began, go_on


@in_event_loop
async def test_a_shared_load_survives_the_cancellation_of_the_task_that_began_it(keel):
    read, began, go_on = stalled(await keel)
    first, *others = (asyncio.create_task(read()) for _ in range(5))
    await began.wait()
    first.cancel()
    others.pop().cancel()
    await asyncio.wait([first])
    go_on.set()
    assert await asyncio.gather(*others, read()) == [1] * 4


@in_event_loop
async def test_a_failure_is_shared_and_not_kept(keel):
    error = KeyError("gone")
    read, began, go_on = stalled(await keel, error)
    readers = asyncio.gather(read(), read(), return_exceptions=True)
    await began.wait()
    go_on.set()
    assert await readers == [error, error]
    assert await read() == 2


@in_event_loop
async def test_an_overtaken_load_is_neither_joined_nor_kept(keel):
    read, began, go_on = stalled(await keel)
    early = asyncio.create_task(read())
    await began.wait()
    await keel.touch("k")
    assert await read() == 2
    go_on.set()
    assert (await early, await read()) == (1, 2)
    await keel.close()
    assert [await read(), await read()] == [3, 4]


@in_event_loop
async def test_an_async_listener_runs_on_the_loop_and_holds_up_a_settle(site, keel):
    await keel
    heard, go_on = asyncio.Queue(), asyncio.Event()

    async def listener(update):
        heard.put_nowait(update.changes)
        await go_on.wait()

    keel.listen(listener)
    version = site.command("touch", "k")
    assert await heard.get() == (evenkeel.Change("touch", "k"),)
    with pytest.raises(evenkeel.TimeoutError):
        await keel.settle(version, timeout=0.3)
    go_on.set()
    assert await keel.settle(version) == version


@in_event_loop
async def test_a_listener_may_not_wait_for_its_client_but_a_task_that_it_starts_may(keel, caplog):
    await keel
    tasks = []

    async def listener(update):
        stop()
        tasks.append(asyncio.create_task(keel.put("from-task", "x")))
        await keel.put("from-listener", "x")

    stop = keel.listen(listener)
    await keel.touch("k")
    await tasks[0]
    assert [entry.key for entry in keel.snapshot().list()] == ["from-task"]
    assert "a listener cannot wait" in caplog.text


def test_a_listener_ends_with_its_event_loop(site, keel):
    heard = []

    async def register():
        (await keel).listen(heard.append)

    asyncio.run(register())
    site.command("put", "k", "x", "--settle")
    assert (eventually(keel.snapshot).get("k"), heard) == (b"x", [])
