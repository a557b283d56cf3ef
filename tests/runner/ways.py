"""Small methods for the task in tiny.py, sound and faulty. Tests name them as ways.py:Class."""

import itertools
import time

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


class Deaf(nram_bench.Method):
    name = "deaf"

    def attempt(self, problem, rng):
        yield adder(0)
        spin(600)


class Asleep(nram_bench.Method):
    name = "asleep"

    def attempt(self, problem, rng):
        yield adder(0)
        while True:
            time.sleep(0.01)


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
