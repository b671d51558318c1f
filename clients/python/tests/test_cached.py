import asyncio
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import PATIENCE, eventually

import evenkeel
from evenkeel import Prefix


class Stalled:
    """A loader that gives the number of each load. The first waits to be let go."""

    def __init__(self, keel, error=None, **options):
        self.began, self.go_on, self.asked, numbers = threading.Event(), threading.Event(), [], itertools.count(1)

        def depends():
            self.asked.append(None)
            return "k"

        @keel.cached(depends=depends, **options)
        def read():
            if (number := next(numbers)) == 1:
                self.began.set()
                assert self.go_on.wait(PATIENCE)
                if error:
                    raise error
            return number

        self.read = read

    def begin(self, pool):
        reader = pool.submit(self.read)
        assert self.began.wait(PATIENCE)
        return reader


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as pool:
        yield pool


def test_threads_that_miss_together_share_one_load(keel, pool):
    loader = Stalled(keel)
    readers = [pool.submit(loader.read) for _ in range(8)]
    eventually(lambda: len(loader.asked) == 8)
    loader.go_on.set()
    assert [reader.result(PATIENCE) for reader in readers] == [1] * 8


def test_a_reader_that_comes_after_a_change_does_not_take_the_overtaken_load(keel, pool):
    loader = Stalled(keel)
    early = loader.begin(pool)
    keel.touch("k")
    assert loader.read() == 2
    loader.go_on.set()
    assert (early.result(PATIENCE), loader.read()) == (1, 2)


def test_a_failure_reaches_the_caller_as_it_is_and_is_not_kept(keel):
    loader = Stalled(keel, error=KeyError("gone"))
    loader.go_on.set()
    with pytest.raises(KeyError, match="gone"):
        loader.read()
    assert [loader.read(), loader.read()] == [2, 2]


def test_when_the_loading_thread_is_interrupted_another_reader_loads(keel, pool):
    loader = Stalled(keel, error=SystemExit())
    first, second = loader.begin(pool), pool.submit(loader.read)
    eventually(lambda: len(loader.asked) == 2)
    loader.go_on.set()
    assert isinstance(first.exception(PATIENCE), SystemExit)
    assert second.result(PATIENCE) == 2


def test_a_load_that_hangs_is_not_waited_for_past_its_time_out(ahead, site, pool):
    loader = Stalled(site.connect(lease=3600), load_timeout=100)
    hanging = loader.begin(pool)
    ahead[0] = 101
    assert loader.read() == 2
    loader.go_on.set()
    assert (hanging.result(PATIENCE), loader.read()) == (1, 2)


def test_a_value_expires_counted_from_when_its_load_began(ahead, site, pool):
    loader = Stalled(site.connect(lease=3600), ttl=1000)
    reader = loader.begin(pool)
    ahead[0] = 800
    loader.go_on.set()
    assert (reader.result(PATIENCE), loader.read()) == (1, 1)
    ahead[0] = 1001
    assert [loader.read(), loader.read()] == [2, 2]


def test_the_deadline_needs_no_timer_so_a_process_that_wakes_reads_through(ahead, site):
    keel = site.connect(lease=3600)
    read = keel.cached(depends="k", ttl=10_000)(itertools.count(1).__next__)
    assert [read(), read()] == [1, 1]
    site.freeze()
    ahead[0] = 3600
    assert [read(), read()] == [2, 3]
    with pytest.raises(evenkeel.StaleError):
        keel.snapshot()


def test_a_full_cache_drops_what_was_not_read_again(keel):
    square = keel.cached(depends=lambda n: [f"n/{n}", Prefix("all/")], maxsize=10)(lambda n: n * n)
    for n in range(1, 101):
        assert (square(0), square(n)) == (0, n * n)
    assert square.cache_info() == evenkeel.CacheInfo(hits=99, loads=101, invalidations=0, size=10)
    keel.touch("all/x")
    assert square.cache_info()[2:] == (10, 0)


def test_methods_and_keyword_arguments_are_told_apart(keel):
    class Catalog:
        @keel.cached(depends=lambda self, table, schema="public": f"{schema}/{table}")
        def describe(self, table, schema="public"):
            """What a table is."""
            return [self, schema, table]

    one, other = Catalog(), Catalog()
    assert one.describe("t") is one.describe("t")
    assert other.describe("t") == [other, "public", "t"]
    private = one.describe("t", schema="private")
    assert private == [one, "private", "t"]
    keel.touch("public/t")
    assert one.describe("t", schema="private") is private
    assert (Catalog.describe.cache_info().size, Catalog.describe.__doc__) == (1, "What a table is.")
    Catalog.describe.cache_clear()
    assert one.describe("t", schema="private") is not private


def test_a_load_that_calls_itself_does_not_wait_for_itself(keel):
    calls = itertools.count()

    @keel.cached(depends="k", load_timeout=10 * PATIENCE)
    def read():
        return read() if next(calls) == 0 else "inner"

    assert read() == "inner"


def test_after_close_every_call_loads(keel):
    read = keel.cached(depends="k")(itertools.count(1).__next__)
    assert [read(), read()] == [1, 1]
    keel.close()
    assert [read(), read()] == [2, 3]


def test_what_cannot_be_kept_is_refused(keel):
    with pytest.raises(evenkeel.InvalidError, match="generator"):
        keel.cached(depends="k")(lambda: (yield))
    with pytest.raises(evenkeel.InvalidError, match="async def"):
        keel.cached(depends="k")(lambda: asyncio.sleep(0))()
    for option in ("maxsize", "ttl", "load_timeout"):
        with pytest.raises(evenkeel.InvalidError, match=option):
            keel.cached(depends="k", **{option: 0})


def test_no_reader_sees_an_old_value_after_the_touch_has_returned(keel, pool):
    source, floor, done = [0], [0], threading.Event()
    read = keel.cached(depends=Prefix("rows/"), maxsize=2)(lambda key: source[0])

    def keep_reading():
        for key in itertools.cycle([0, 0, 1, 2]):
            least = floor[0]
            assert read(key) >= least
            if done.wait(0.0001):
                return

    readers = [pool.submit(keep_reading) for _ in range(4)]
    try:
        for number in range(1, 101):
            source[0] = number
            keel.touch(f"rows/{number}")
            floor[0] = number
    finally:
        done.set()
    for reader in readers:
        reader.result(PATIENCE)
    assert read.cache_info().hits > 0


@pytest.mark.parametrize("call", [lambda plan, number: plan(number), lambda plan, number: plan(plan_id=number)])
def test_an_equal_argument_that_names_another_dependency_does_not_share_its_value(keel, call):
    plans = {7: "basic"}
    plan = keel.cached(depends=lambda plan_id: f"plans/{plan_id}")(lambda plan_id: plans[plan_id])
    assert call(plan, 7.0) == "basic"
    plans[7] = "gold"
    keel.touch("plans/7")
    assert call(plan, 7) == "gold"


def test_a_value_that_was_loaded_before_a_listener_had_run_is_not_kept(keel):
    limits = {"acme": 100}
    limit = keel.cached(depends="limits/acme")(lambda: limits["acme"])

    def listener(update):
        with ThreadPoolExecutor() as reader:
            assert reader.submit(limit).result() == 100
        limits["acme"] = 200

    keel.listen(listener)
    keel.settle(keel.touch("limits/acme"), timeout=3600)
    assert limit() == 200
