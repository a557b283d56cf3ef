"""Tasks whose runs take milliseconds, and some that go wrong. Tests name them as tiny.py:Class."""

import builtins
import os
import signal

import numpy as np

from nram_bench.machine.batch import UNSCORED, StepLimit
from nram_bench.task import Examples, Task


class Tiny(Task):
    name = "tiny"
    train_sizes = range(1, 2)
    step_limit = StepLimit(0, 2)
    solved_sizes = (1, 2)
    robust_sizes = ()

    def cells(self, size):
        return 2

    def sample(self, rng, size, count, memory_size):
        start = rng.randint(memory_size, size=(count, memory_size))
        expected = np.full_like(start, UNSCORED)
        expected[:, 0] = (start[:, 1] + 1) % memory_size
        return Examples(start, expected)


class Troubled(Tiny):
    """Fine while a run is planned. The trouble comes in training, which draws more examples at once."""

    def sample(self, rng, size, count, memory_size):
        if count > 200:
            self.trouble()
        return super().sample(rng, size, count, memory_size)


class Raises(Troubled):
    name = "raises"

    def trouble(self):
        if not os.environ.get("TINY_MENDED"):
            raise getattr(builtins, os.environ.get("TINY_FAULT", "RuntimeError"))("no\nexamples")


class Dies(Troubled):
    name = "dies"

    def trouble(self):
        os._exit(7)


class IsKilled(Troubled):
    name = "is killed"

    def trouble(self):
        os.kill(os.getpid(), signal.SIGKILL)


class Chatters(Troubled):
    name = "chatters"

    def trouble(self):
        print("threads", os.environ.get("OMP_NUM_THREADS"))
