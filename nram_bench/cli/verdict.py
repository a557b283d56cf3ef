"""What `learn` says of its task and of the program that it found."""

from typing import Any, NamedTuple

import numpy as np

from nram_bench.errors import printable
from nram_bench.evaluation import test_sets
from nram_bench.evaluation.error_rates import run_batches
from nram_bench.evaluation.held_out import (
    LEAST_UNSEEN,
    HeldOutReport,
    Mistake,
    find_mistakes,
    held_out_report,
)
from nram_bench.examples.file_task import FileTask
from nram_bench.examples.function_task import FunctionTask
from nram_bench.examples.table import Row
from nram_bench.examples.task import TypedTask
from nram_bench.machine import Model
from nram_bench.storage.records import Record

_ROWS_NAMED = 10
_LONGEST_VALUE = 300


class Verdict(NamedTuple):
    """The lines to print, and why the program must not be trusted, if there is a reason."""

    lines: list[str]
    doubt: str | None


def describe_task(task: TypedTask) -> str:
    """Say how the examples were read, so that a wrong type shows before the search."""
    header = task.signature.header().removeprefix("def ").removesuffix(":")
    text = f"Learning {header} from"
    if isinstance(task, FileTask):
        text = f"{text} {_count(len(task.training_rows), 'row')}, with {len(task.test_rows):,} held out."
        if task.uncounted:
            text += f" Test rows whose input is in training too do not count: {task.uncounted:,}."
        return text
    text = f"{text} calls of {printable(task.name)}."
    if isinstance(task, FunctionTask) and task.first_outside:
        text += f" Some inputs lie outside the task: {printable(task.first_outside)}"
    return text


def judge(model: Model, task: TypedTask, record: Record) -> Verdict:
    """Test the program on the held-out examples, and on a file's training rows."""
    report = held_out_report(model, task)
    lines = _describe_held_out(report, task)
    doubt = None
    if report.first_wrong:
        wrong = report.total - report.right
        doubt = f"NOT RIGHT: the best program found fails {wrong:,} of {report.total:,} held-out examples."
    elif task.test_examples() == []:
        doubt = "NOT TESTED: no example was held out."
    elif mistake := _find_large_mistake(model, task, record):
        lines.append(f"It is wrong on a larger example: {_describe_mistake(mistake)}")
        doubt = "NOT RIGHT: the best program found fails on large examples."
    if isinstance(task, FileTask):
        disagreements = _describe_disagreements(model, task)
        if report.total - report.right == 1 and not disagreements:
            lines.append("It fits every other row, so that row's label may be the mistake.")
        lines += disagreements
    return Verdict(lines, doubt)


def _describe_held_out(report: HeldOutReport, task: TypedTask) -> list[str]:
    if task.test_examples() == []:
        return ["No example is held out, so nothing tests it. Add rows, or give new ones with --test."]
    if not report.total:
        return ["Right on every test example, but there are so few inputs that learning saw them too."]
    lines = [f"Right on {report.right:,} of {_count(report.total, 'held-out example')}."]
    if report.first_wrong:
        rows = task.test_rows if isinstance(task, FileTask | FunctionTask) else None
        places = (f", row {row.number}" for row in rows or () if row.example == report.first_wrong.example)
        lines.append(f"The first wrong one{next(places, '')}: {_describe_mistake(report.first_wrong)}")
    elif report.total < LEAST_UNSEEN:
        lines.append(f"That is too few to count as solved, which takes {LEAST_UNSEEN}.")
    return lines


def _find_large_mistake(model: Model, task: TypedTask, record: Record) -> Mistake | None:
    """Find the example on which the program failed `robust`, if it did."""
    sizes = [size for size, error in record.errors.robust.items() if error]
    batches = (batch for batches in test_sets.robust_set(task, sizes).values() for batch in batches)
    return next(find_mistakes(model, task, batches), None)


def _describe_disagreements(model: Model, task: FileTask) -> list[str]:
    rows = task.training_rows
    right = []
    for batch in task.wide_batches([row.example for row in rows], task.train_sizes[0]):
        (outcome,) = run_batches(model, [batch])
        right.append(outcome.right(batch))
    wrong = np.flatnonzero(~np.concatenate(right))
    if not wrong.size:
        return []
    lines = [f"It disagrees with {wrong.size:,} of {_count(len(rows), 'training row')}:"]
    lines += [_describe_row(model, task, rows[index]) for index in wrong[:_ROWS_NAMED]]
    if wrong.size > _ROWS_NAMED:
        lines.append(f"  and {wrong.size - _ROWS_NAMED:,} more.")
    return lines


def _describe_row(model: Model, task: FileTask, row: Row) -> str:
    batches = task.wide_batches([row.example], task.train_sizes[0])
    mistake = next(find_mistakes(model, task, batches), Mistake(row.example, None))
    return f"  row {row.number}: {_describe_mistake(mistake)}"


def _describe_mistake(mistake: Mistake) -> str:
    call = f"solve({_show_values(mistake.example.inputs)})"
    expected = _show_values(mistake.example.outputs)
    if mistake.outputs is None or None in mistake.outputs:
        return f"{call} should be {expected}, but it fails, overflows or runs out of steps."
    return f"{call} should be {expected}, but is {_show_values(mistake.outputs)}."


def _show_values(values: tuple[Any, ...]) -> str:
    texts = map(repr, values)
    return ", ".join(text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..." for text in texts)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
