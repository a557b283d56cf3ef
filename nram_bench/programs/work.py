"""A bound on work, for searches whose cost no size foretells. It counts, so every computer stops alike."""

from nram_bench.errors import InputError


class TooMuchWorkError(InputError):
    """A job has used up its allowance."""


class Work:
    """An allowance in units of about 0.1 µs, with the message for when it runs out."""

    def __init__(self, allowance: float, message: str = "") -> None:
        self.left = allowance
        self._message = message

    def spend(self, units: float) -> None:
        self.left -= units
        if self.left < 0:
            raise TooMuchWorkError(self._message)
