"""How a sweep shows its progress."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

from nram_bench.errors import printable
from nram_bench.runner.callbacks import Status
from nram_bench.runner.plan import Run
from nram_bench.storage.records import Record

_MOST_BARS = 16


class ProgressBars:
    """A line on standard error for each run. A terminal or a notebook also gets bars below those."""

    def __init__(self, total: int, stored: int, *, quiet: bool) -> None:
        self._total = total
        self._done = stored
        self._quiet = quiet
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

    def advance(self, run: Run, status: Status) -> None:
        if run.key in self._bars:
            doing = f"attempt {status.attempts:,}" if status.stage == "learning" else status.stage
            description = printable(f"{run}, {doing}")
            self._progress.update(self._bars[run.key], completed=status.share_spent, description=description)

    def finish(self, run: Run, record: Record) -> None:
        if run.key in self._bars:
            self._progress.remove_task(self._bars.pop(run.key))
        self._done += 1
        self._progress.advance(self._sweep)
        self._say(f"[{self._done}/{self._total}] {run}: {_describe_outcome(record)}")

    def close(self) -> None:
        if self._has_bars:
            self._progress.stop()

    def _say(self, line: str) -> None:
        if not self._quiet:
            self._progress.console.out(printable(line), highlight=False)


def _describe_outcome(record: Record) -> str:
    if record.status == "failed":
        return f"failed. {record.reason}"
    words = [score for score in ("fit", "solved", "robust", "clean") if getattr(record, score)]
    words = words or ["no score passed"]
    if record.stopped_early:
        words.insert(0, "stopped early")
    if record.ended_by in ("wall_seconds", "compile_seconds"):
        words.insert(0, f"ended by budget.{record.ended_by}")
    line = f"{', '.join(words)} ({_describe_work(record)}, {record.cpu_seconds:.1f} s)"
    # A score that is null needs no word here, but one that failed without a wrong answer does.
    failed = [name for name in record.notes if getattr(record, name, None) is False]
    return f"{line}. Not {failed[0]}: {record.notes[failed[0]]}" if failed else line


def _describe_work(record: Record) -> str:
    if record.candidates:
        count, noun = record.candidates, "candidate"
    elif record.updates:
        count, noun = record.updates, "update"
    else:
        count, noun = record.validations, "validation"
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
