"""Threads of our own over blocks of rows, with BLAS and OpenMP held to one thread each.

The matrices here are small enough to stay in cache, and BLAS threads only slow those down.
"""

import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral
from typing import TypeVar

import joblib
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

from .checks import InputError

Item = TypeVar("Item")
Answer = TypeVar("Answer")
_BLOCK_ROWS = 8192  # their features stay in cache

_budget: ContextVar[int | None] = ContextVar("thread budget", default=None)
_machine_cores = cache(joblib.cpu_count)


@cache
def _libraries(api: str) -> ThreadpoolController:
    # Finding the loaded libraries takes milliseconds, more than a small fit does.
    return ThreadpoolController().select(user_api=api)


class _SerialBlas:
    """BLAS has one limit for the whole process, which the first caller in sets, and the last one out lifts.

    Only the thread that set it can lift it. So a first caller that leaves before others hands it to an heir.
    """

    def __init__(self) -> None:
        self._lock, self._n_callers, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            self._n_callers += 1
            if is_first := self._n_callers == 1:
                self._set()
        try:
            yield
        finally:
            with self._lock:
                self._n_callers -= 1
                if is_first:
                    self._limit.close()
                if is_first and self._n_callers:
                    self._heir = ThreadPoolExecutor(1)
                    self._heir.submit(self._set).result()
                elif not is_first and not self._n_callers:
                    with self._heir:
                        self._heir.submit(self._limit.close).result()

    def _set(self) -> None:
        self._limit.enter_context(_libraries("blas").limit(limits=1))


_serial_blas = _SerialBlas()


def _default_threads() -> int:
    """Every core, or as many as OMP_NUM_THREADS allows, which is how schedulers and joblib share out a machine."""
    allowed = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(int(allowed), _machine_cores()) if allowed.isdecimal() and int(allowed) else _machine_cores()


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Let `in_threads` use `n_jobs` threads: -1 is every core, -2 all but one.

    None keeps the budget of an enclosing call, and is the default where there is none.
    """
    if n_jobs is None:
        count = _budget.get() or _default_threads()
    elif isinstance(n_jobs, Integral) and n_jobs != 0:
        count = n_jobs if n_jobs > 0 else max(_machine_cores() + 1 + n_jobs, 1)
    else:
        raise InputError(f"n_jobs must be a number of threads, or -1 for every core, not {n_jobs!r}.")
    token = _budget.set(count)
    try:
        with _serial_blas(), _libraries("openmp").limit(limits=1):
            yield
    finally:
        _budget.reset(token)


def thread_budget() -> int:
    return _budget.get() or 1


def in_threads(work: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    """`map`, in order and on threads. Only a few answers wait in memory at any time."""
    jobs, count = list(items), thread_budget()
    if count == 1 or len(jobs) < 2:
        yield from map(work, jobs)
        return

    settings = get_config()  # scikit-learn keeps them for each thread

    def alone(item: Item) -> Answer:
        with threads(1), config_context(**settings):
            return work(item)

    # scikit-learn saves and restores the warning filters, which on threads can leave the wrong ones in place.
    with warnings.catch_warnings(), ThreadPoolExecutor(count) as executor:
        waiting: deque[Future[Answer]] = deque()
        for job in jobs:
            waiting.append(executor.submit(copy_context().run, alone, job))
            if len(waiting) > 3 * count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def blocks(n_rows: int, size: int = _BLOCK_ROWS) -> list[slice]:
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
