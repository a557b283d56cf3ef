"""Backends say when they compile, so that a run's clock can stand meanwhile.

`Backend.prepare` cannot do it all beforehand: JAX compiles again for each new shape that a method tries.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Pause = Callable[[], AbstractContextManager[object]]

# With the process that set it. Another thread starts without one, and a forked child ignores its parent's.
_pause: ContextVar[tuple[Pause, int] | None] = ContextVar("pause", default=None)


@contextmanager
def compiling() -> Iterator[None]:
    """Mark a block in which a backend compiles, or loads compiled code, and does nothing else.

    A run's seconds leave it out, and its `compile_seconds` count it.

    >>> with nb.compiling():
    ...     code = compile("1 + 1", "<example>", "eval")
    """
    pause, process = _pause.get() or (None, None)
    if pause is None or process != os.getpid():
        yield
        return
    token = _pause.set(None)  # A block within this one is already covered.
    try:
        with pause():
            yield
    finally:
        _pause.reset(token)


@contextmanager
def pausing_with(pause: Pause) -> Iterator[None]:
    """Run each outermost `compiling()` block of this thread within `pause()`."""
    token = _pause.set((pause, os.getpid()))
    try:
        yield
    finally:
        _pause.reset(token)
