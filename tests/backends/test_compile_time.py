"""Backends say when they compile, so that a run's clock can stand."""

import contextlib
import os
import threading

import numpy as np
import pytest

import nram_bench as nb
from nram_bench.compile_time import pausing_with
from nram_bench.machine.gates import READ


@pytest.fixture
def events():
    """The starts and ends of pauses, to which a test may add."""
    seen = []

    @contextlib.contextmanager
    def pause():
        seen.append("pause")
        try:
            yield
        finally:
            seen.append("resume")

    with pausing_with(pause):
        yield seen


def compile_nothing():
    with nb.compiling():
        pass


def test_only_the_outermost_block_pauses_and_an_error_resumes(events):
    with contextlib.suppress(KeyError), nb.compiling():
        compile_nothing()
        raise KeyError
    compile_nothing()
    assert events == ["pause", "resume"] * 2


def test_another_thread_or_process_cannot_stop_the_clock(events, monkeypatch):
    thread = threading.Thread(target=compile_nothing)
    thread.start()
    thread.join()
    child = os.getpid() + 1
    monkeypatch.setattr(os, "getpid", lambda: child)
    compile_nothing()
    assert events == []


def note_calls(monkeypatch, events, owner, name):
    function = getattr(owner, name)

    def noted(*arguments, **options):
        events.append("compile")
        return function(*arguments, **options)

    monkeypatch.setattr(owner, name, noted)


def assert_compiles_while_paused(events):
    assert "compile" in events
    paused = False
    for event in events:
        paused = {"pause": True, "resume": False}.get(event, paused)
        assert paused or event != "compile"


def test_numba_compiles_while_paused(events, monkeypatch):
    from numba.core.dispatcher import Dispatcher

    from nram_numba.adam import compiled_update

    note_calls(monkeypatch, events, Dispatcher, "compile")
    compiled_update.__wrapped__(np.dtype("float32"))
    assert_compiles_while_paused(events)


@pytest.mark.needs("jax")
def test_jax_compiles_each_new_shape_while_paused_and_computes_on_the_clock(events, monkeypatch, tmp_path):
    import jax

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    note_calls(monkeypatch, events, jax, "jit")
    backend = nb.get_backend("jax", threads=3)  # No other test has compiled for so many.
    for modulus in (2, 20):
        job = READ, [np.eye(modulus)], np.ones((modulus,) * 3)
        backend.gate(*job)
        assert_compiles_while_paused(events)
        events.clear()
        backend.gate(*job)
        assert events == []
