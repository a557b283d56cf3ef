"""How a sweep shows its progress."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

from nram_bench.errors import printable
from nram_bench.runner.plan import Run
from nram_bench.storage.records import Record

_MOST_BARS = 16


class Watcher:
    """A line on standard error for each run. A terminal or a notebook also gets bars below those."""

    def __init__(self, total: int, stored: int, *, quiet: bool) -> None:
        self._total, self._done, self._quiet = total, stored, quiet
        self._bars: dict[str, TaskID] = {}
        console = Console(stderr=True)
        self._has_bars = not quiet and (console.is_interactive or console.is_jupyter)
        label = TextColumn("{task.description}", markup=False)
        columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        self._progress = Progress(*columns, console=console, transient=True, refresh_per_second=4)
        self._sweep = self._progress.add_task("runs", total=total, completed=stored)
        if stored:
            self._say(f"{stored:,} of {total:,} runs are stored already.")
        if self._has_bars:
            self._progress.start()

    def start(self, run: Run) -> None:
        if self._has_bars and len(self._bars) < _MOST_BARS:
            self._bars[run.key] = self._progress.add_task(printable(str(run)), total=1)

    def advance(self, run: Run, attempts: int, share_spent: float) -> None:
        if run.key in self._bars:
            description = printable(f"{run}, attempt {attempts}")
            self._progress.update(self._bars[run.key], completed=share_spent, description=description)

    def finish(self, run: Run, record: Record) -> None:
        if run.key in self._bars:
            self._progress.remove_task(self._bars.pop(run.key))
        self._done += 1
        self._progress.advance(self._sweep)
        self._say(f"[{self._done}/{self._total}] {run}: {_outcome(record)}")

    def close(self) -> None:
        if self._has_bars:
            self._progress.stop()

    def _say(self, line: str) -> None:
        if not self._quiet:
            self._progress.console.out(printable(line), highlight=False)


def _outcome(record: Record) -> str:
    if record.status == "failed":
        return f"failed. {record.reason}"
    passed = [score for score in ("fit", "solved", "robust", "clean") if getattr(record, score)]
    counter = "candidates" if record.candidates else "updates" if record.updates else "validations"
    spent = f"{(count := getattr(record, counter)):,} {counter.removesuffix('s' * (count == 1))}"
    stopped = "stopped early, " * record.stopped_early
    return f"{stopped}{', '.join(passed) or 'no score passed'} ({spent}, {record.seconds:.1f} s)"
