"""What a verification found, and how it is told."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from nram_bench.analysis.runs import Run
from nram_bench.errors import printable

_MOST_FAILURES_SHOWN = 50


class UncheckedError(Exception):
    """Why something cannot be checked here. That is no evidence against it."""


@dataclass
class Findings:
    checked: Counter[str] = field(default_factory=Counter)  # How many of each kind of thing.
    unchecked: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # Subjects by reason.
    failures: list[str] = field(default_factory=list)
    reruns: list[str] = field(default_factory=list)

    def fail(self, subject: str, problems: list[str]) -> None:
        if problems:
            self.failures.append(f"{subject}: {'; '.join(problems)}.")

    @contextmanager
    def about(self, subject: str) -> Iterator[list[str]]:
        """Give a list for the subject's problems. An UncheckedError ends the block and is noted."""
        problems: list[str] = []
        try:
            yield problems
        except UncheckedError as reason:
            self.unchecked[str(reason)].append(subject)
        self.fail(subject, problems)

    def format(self, every: bool) -> str:
        """With `every`, name all that failed and all that was not checked."""
        unchecked = []
        for reason, subjects in self.unchecked.items():
            unchecked.append(f"{len(subjects):5,}  {reason}")
            if every:
                unchecked += [f"         {subject}" for subject in subjects]
        failures = self.failures if every else self.failures[:_MOST_FAILURES_SHOWN]
        if hidden := len(self.failures) - len(failures):
            failures.append(f"And {hidden:,} more, which --list names.")
        sections = {
            "Checked:": [f"{number:5,}  {what}" for what, number in self.checked.items()],
            "Run again:": self.reruns,
            "Not checked:": unchecked,
            "FAILED:": failures,
        }
        parts = ["\n  ".join([title, *map(printable, lines)]) for title, lines in sections.items() if lines]
        parts.append(
            f"Failures: {len(self.failures):,}." if self.failures else "Passed: nothing is contradicted."
        )
        return "\n\n".join(parts)


def name_run(run: Run) -> str:
    return "{task}, {recipe} ({method}), seed {seed}, key {key} in {file}".format_map(run)


def spell(value: float | None) -> str:
    """A score or a figure, as a message has it."""
    if value is None:
        return "missing"
    return str(value).lower() if isinstance(value, bool) else f"{value:.4g}"
