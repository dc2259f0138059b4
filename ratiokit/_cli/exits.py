"""How a run ends. Status 1 is the gate's, and nothing here gives it."""

import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from cyclopts import CycloptsError

import ratiokit

BAD_INPUT = 2
FAULT = 70  # EX_SOFTWARE of sysexits.h
SIGNALLED = 128  # plus the signal's number, as a shell reports it
CLOSED_PIPE = 141  # likewise; 0 would hide a failed gate


def is_refusal(error: BaseException) -> bool:
    """Whether an error is about the input or the machine, and is no fault of the program."""
    return isinstance(error, ratiokit.InputError | CycloptsError | OSError)


def report_fault(error: BaseException) -> None:
    traceback.print_exception(error)
    cause = "it ran out of memory" if isinstance(error, MemoryError) else "this is a fault of the program's own"
    print(f"ratiokit: failed: {cause}. No file has changed.", file=sys.stderr)


@contextmanager
def noting_signals(received: list[int]) -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind as SIGINT does, so that drafts are removed.

    Each is noted in `received`, since a library may turn the interrupt into an error of its own.
    """

    def stop(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1 or sys.exception() is None:  # a repeat must not cut the clearing up short
            raise KeyboardInterrupt

    stops = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]  # Windows lacks the last
    numbers = stops if threading.current_thread() is threading.main_thread() else []
    earlier = {each: signal.signal(each, stop) for each in numbers if signal.getsignal(each) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
