"""Call a user's predictor, and check its answer."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nram_bench.errors import COMPUTERS_FAULTS, InputError, one_line
from nram_bench.machine import Array, Batch, Outcome
from nram_bench.machine.words import LEAST, WIDE


def run_predictor(predictor: Callable[[Array], Any], batch: Batch) -> Outcome:
    """The predictor's final memories, as if each example had used all of its steps."""
    shape = batch.start.shape
    try:
        final = np.asarray(predictor(batch.start.copy()))
    except COMPUTERS_FAULTS:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"The predictor failed on memories of shape {shape}: {one_line(error)}") from error
    if final.shape != shape or final.dtype.kind not in "iu":
        raise InputError(f"A predictor must return {shape} integers, not {final.shape} of {final.dtype}.")
    if batch.wide and final.min() >= LEAST:
        final = np.where(final < 0, final.astype(np.int64) + WIDE, final)  # A signed value is a word too.
    if final.min() < 0 or final.max() >= batch.modulus:
        found = f"{final.min()} to {final.max()}"
        raise InputError(f"A predictor must return values from 0 to {batch.modulus - 1}, not {found}.")
    registers, memory = np.hsplit(final.astype(np.int64), [batch.filled_registers])
    return Outcome(registers, memory, batch.steps)
