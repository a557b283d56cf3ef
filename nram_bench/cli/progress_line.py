"""The line on which `learn` shows how far its run has come."""

import shutil
import sys

from nram_bench.runner.callbacks import Status

_FIRST_LOG_SECONDS = 0.5
_LOG_SECONDS = 10  # Between two lines, where they cannot be overwritten.


class ProgressLine:
    """One line on a terminal, which is wiped at the end. In a log, a new line now and then."""

    def __init__(self, budget: float) -> None:
        self._budget = budget
        self._is_terminal = sys.stderr.isatty()
        self._shown = ""
        self._next_log = _FIRST_LOG_SECONDS

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_terminal and self._shown:
            self._overwrite("")

    def show(self, status: Status) -> None:
        """Show a run's status."""
        text = self._describe(status)
        if self._is_terminal:
            self._overwrite(text[: shutil.get_terminal_size().columns - 1])
        elif status.stage == "learning" and status.cpu_seconds >= self._next_log:
            print(text, file=sys.stderr)
            self._next_log = status.cpu_seconds + _LOG_SECONDS

    def _describe(self, status: Status) -> str:
        if status.stage == "compiling":
            return "Preparing the search. The first time, it is compiled."
        if status.stage == "testing":
            return "Testing the program."
        spent = min(status.cpu_seconds, self._budget)
        text = f"Searching: {spent:.0f} of {self._budget:g} s, {status.candidates:,} programs tried"
        if status.offered_cost is not None:
            text += f", the best about {min(status.offered_cost, 1):.0%} wrong"
        return f"{text}."

    def _overwrite(self, text: str) -> None:
        print(f"\r{' ' * len(self._shown)}\r{text}", end="", file=sys.stderr, flush=True)
        self._shown = text
