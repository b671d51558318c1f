"""The two ways of doing what an operation asks for: on the caller's thread, or without blocking its event loop."""

import asyncio
import concurrent.futures
import inspect
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, TypeVar, cast

from evenkeel._errors import InvalidError
from evenkeel._operations import Call, Send, Steps, Wait

T = TypeVar("T")


def run(steps: Steps[T]) -> T:
    resume: Callable[[Any], Send | Wait | Call] = steps.send
    outcome: Any = None
    while True:
        try:
            step = resume(outcome)
        except StopIteration as end:
            return cast(T, end.value)
        try:
            resume, outcome = steps.send, _do(step)
        except Exception as error:
            resume, outcome = steps.throw, error


async def run_async(steps: Steps[T], senders: Executor) -> T:
    resume: Callable[[Any], Send | Wait | Call] = steps.send
    outcome: Any = None
    while True:
        try:
            step = resume(outcome)
        except StopIteration as end:
            return cast(T, end.value)
        try:
            resume, outcome = steps.send, await _do_async(step, senders)
        except Exception as error:
            resume, outcome = steps.throw, error


def finished(result: T) -> T:
    """Refuses work that only an `await` would have done."""
    if inspect.isawaitable(result):
        if inspect.iscoroutine(result):
            result.close()
        raise InvalidError("this needs to be awaited, which a client for threads cannot do; use evenkeel.aio")
    return result


async def awaited(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result


async def wait_async(step: Wait) -> None:
    waiter = asyncio.wrap_future(step.signal)
    try:
        await asyncio.wait([waiter], timeout=step.seconds)
    finally:
        waiter.cancel()


def _do(step: Send | Wait | Call) -> Any:
    match step:
        case Send(peer, request):
            return peer.send(request)
        case Wait(signal, seconds):
            return concurrent.futures.wait([signal], seconds)
        case Call(function):
            return finished(function())


async def _do_async(step: Send | Wait | Call, senders: Executor) -> Any:
    match step:
        case Send(peer, request):
            return await asyncio.get_running_loop().run_in_executor(senders, peer.send, request)
        case Wait():
            return await wait_async(step)
        case Call(function):
            return await awaited(function())
