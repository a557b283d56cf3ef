"""Small methods for the task in tiny.py, sound and faulty. Tests name them as ways.py:Class."""

import itertools
import multiprocessing
import os
import subprocess
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from pydantic import BaseModel, Field

import nram_bench

MACHINE = nram_bench.Machine(
    1, tuple(map(nram_bench.get_gate, ["zero", "one", "two", "read", "add", "write"]))
)


def adder(amount):
    """The task wants 1."""
    return nram_bench.compile_program(f"write(0, read(1) + {amount}); halt", MACHINE)


def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


class Guess(nram_bench.Method):
    """One guess an attempt."""

    name = "guess"

    class Settings(BaseModel):
        choices: int = Field(default=3, ge=1)

    def attempt(self, problem, rng):
        problem.log(candidates=1, guesses=2)
        yield adder(rng.randint(problem.settings.choices))
        return "stuck"

    def space(self, problem):
        return {"choices": [2, 3]}


class Adds(nram_bench.Method):
    name = "adds"

    def attempt(self, problem, rng):
        yield "def solve(a: int, b: int) -> int:\n    return a + b"


class Never(nram_bench.Method):
    name = "never"

    def attempt(self, problem, rng):
        yield from itertools.repeat(adder(0))


class OnlySamples(nram_bench.Method):
    name = "only samples"

    def attempt(self, problem, rng):
        while True:
            try:
                problem.sample(rng, 1, 1)
            except Exception:
                yield None


class Late(nram_bench.Method):
    name = "late"

    def attempt(self, problem, rng):
        yield adder(0)
        spin(problem.budget.seconds)
        yield adder(1)


class Drifts(nram_bench.Method):
    """A predictor that is right on small values alone, and is spoilt once it has been yielded."""

    name = "drifts"

    def attempt(self, problem, rng):
        amount = np.ones(1, int)

        def predict(start):
            start[:, 0] = np.minimum(start[:, 1] + amount, start.shape[1] - 1)
            return start

        yield predict
        amount += 2
        yield predict


def burn(seconds):
    """For a pool. It returns the process's own CPU time."""
    spin(seconds)
    return time.process_time()


class Pooled(nram_bench.Method):
    """Finds the answer after its pool has computed for `work` seconds, and says how long that really was."""

    name = "pooled"

    class Settings(BaseModel):
        start_method: str = "fork"
        work: float = 0.3

    def attempt(self, problem, rng):
        with multiprocessing.get_context(problem.settings.start_method).Pool(1) as pool:
            problem.log(burnt=pool.apply(burn, [problem.settings.work]))
            yield adder(1)


class Stubborn(nram_bench.Method):
    """Has a wrong model and a right offer, and then never gives way."""

    name = "stubborn"

    class Settings(BaseModel):
        way: str = "spin"

    def attempt(self, problem, rng):
        yield adder(0)
        problem.offer(adder(1), 0.5)
        getattr(self, problem.settings.way)()

    def spin(self):
        spin(600)

    def sleep(self):
        time.sleep(600)

    def swallow(self):
        while True:
            try:  # noqa: SIM105
                spin(600)
            except BaseException:
                pass

    def hold_the_lock(self):
        sum(itertools.repeat(1))

    def wait_for_a_shell(self):
        os.system("while :; do :; done")

    def wait_for_a_thread(self):
        thread = threading.Thread(target=spin, args=[600], name="spinning")
        thread.start()
        thread.join()

    def wait_for_a_pool(self):
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            pool.submit(spin, 600).result()


class Detaches(nram_bench.Method):
    """Leaves a daemon behind, which writes its id to the working folder, and waits."""

    name = "detaches"

    def attempt(self, problem, rng):
        daemon = "echo $$ > daemon.new; mv daemon.new daemon.pid; exec sleep 600"
        subprocess.run(["sh", "-c", f"sh -c '{daemon}' &"], start_new_session=True)
        sum(itertools.repeat(1))
        yield adder(0)


class StuckInTest(nram_bench.Method):
    """Its predictor is right, but hangs or dies on the memories of `robust`."""

    name = "stuck in test"

    class Settings(BaseModel):
        way: str = "spin"

    def attempt(self, problem, rng):
        way = problem.settings.way

        def predict(memory):
            if memory.shape[1] > 1000:
                os._exit(9) if way == "die" else getattr(Stubborn(), way)()
            return np.take_along_axis(memory, memory, axis=1)

        yield predict
