"""The clock that deadlines are counted on, and the pauses between retries."""

import random
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

Clock = Callable[[], float]

# `time.monotonic` stands still while these systems are suspended, and a lease does not.
if sys.platform == "linux":
    system_clock: Clock = partial(time.clock_gettime, time.CLOCK_BOOTTIME)
elif sys.platform == "darwin":
    system_clock: Clock = partial(time.clock_gettime, time.CLOCK_MONOTONIC)
else:
    system_clock: Clock = time.monotonic

# The module's own generator is the application's to seed.
_jitter = random.SystemRandom()


def back_off(first: float, longest: float) -> Iterator[float]:
    pause = first
    while True:
        yield _jitter.uniform(pause / 2, pause)
        pause = min(pause * 2, longest)
