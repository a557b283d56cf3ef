"""PyTorch's process-wide settings, borrowed for one call at a time."""

import contextlib
import sys
from collections.abc import Iterator

import torch

# Only a GPU's allocator has an error class for this.
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc", "ALLOC_FAILED")


@contextlib.contextmanager
def cpu_settings(threads: int) -> Iterator[None]:
    """Use this many threads and flush denormals to zero, then put both settings back.

    Running out of memory, on any device, becomes a MemoryError.
    """
    threads_before = torch.get_num_threads()
    flushed_before = sys.float_info.min / 2 == 0  # PyTorch can set the flag, but not read it.
    torch.set_num_threads(threads)  # Even if it seems unchanged: MKL keeps a count of its own.
    torch.set_flush_denormal(True)
    try:
        yield
    except RuntimeError as error:
        if any(sign in str(error) for sign in _OUT_OF_MEMORY):
            raise MemoryError(str(error).splitlines()[0]) from error
        raise
    finally:
        torch.set_flush_denormal(flushed_before)
        torch.set_num_threads(threads_before)


@contextlib.contextmanager
def without_cudnn() -> Iterator[None]:
    """Use PyTorch's own GPU kernels meanwhile.

    cuDNN refuses a recurrent layer's backward pass in evaluation mode. It would also move the layer's
    weights into a block of its own, and round float32 factors to ten bits.
    """
    enabled_before = torch.backends.cudnn.enabled
    torch.backends.cudnn.enabled = False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = enabled_before
