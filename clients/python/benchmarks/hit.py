"""Compares a hit of `cached` with hits of `cachetools.TTLCache`, in one run, and times a start.

Exits with 1 if a hit takes more than 3 times the fastest way to read a TTLCache.
"""

import statistics
import sys
import tempfile
import time
import timeit
from typing import Any

import cachetools

import evenkeel

KEYS, PASSES, ROUNDS, LIMIT = 1000, 50, 21, 3.0
OURS, BARE = "evenkeel cached(key)", "TTLCache[key]"


def load(key: int) -> str:
    return str(key)


def nanoseconds(statements: dict[str, str], names: dict[str, Any]) -> dict[str, float]:
    """The rivals take turns, so that a busy moment costs them all alike."""
    timers = {name: timeit.Timer(f"for key in keys: {read}", globals=names) for name, read in statements.items()}
    rounds = [{name: timer.timeit(PASSES) for name, timer in timers.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) / (KEYS * PASSES) * 1e9 for name in timers}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        with evenkeel.connect(f"sqlite:{folder}/evenkeel.db") as keel:
            print(f"start, with a new store: {time.perf_counter() - began:.3f} s")
            keel.put("limits/acme", "100")
            ours = keel.cached(depends=lambda key: f"plans/{key}")(load)
            bare: cachetools.TTLCache[int, str] = cachetools.TTLCache(10_000, 3600)
            decorated = cachetools.cached(cachetools.TTLCache(10_000, 3600))(load)
            for key in range(KEYS):
                bare[key], _, _ = str(key), ours(key), decorated(key)
            statements = {
                OURS: "ours(key)",
                BARE: "bare[key]",
                "cachetools.cached(TTLCache)(key)": "decorated(key)",
                "evenkeel snapshot().get(key)": "keel.snapshot().get('limits/acme')",
            }
            names = {"keys": range(KEYS), "keel": keel, "ours": ours, "bare": bare, "decorated": decorated}
            times = nanoseconds(statements, names)
            if ours.cache_info().loads != KEYS:
                sys.exit("some reads were not hits, since the client fell out of step; run it on a quieter machine")
    for name, taken in times.items():
        print(f"{name:34}{taken:6.0f} ns {taken / times[BARE]:5.2f} times {BARE}")
    if times[OURS] > LIMIT * times[BARE]:
        sys.exit(f"a hit takes more than {LIMIT} times a TTLCache's")


if __name__ == "__main__":
    main()
