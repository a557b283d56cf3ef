"""A run's clock. It books all the time of the run's processes to a stage, and knows the limit in force."""

import contextlib
import enum
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from nram_bench.runner.tree import OwnTree, Usage


class OutOfTime(BaseException):
    """A limit has passed. It is no Exception, which a method may well catch."""


class Stage(enum.Enum):
    """What a run is doing. Only learning counts as its seconds."""

    LEARNING = enum.auto()  # The method's attempts, and validation.
    PREPARING = enum.auto()  # The method's `prepare`.
    COMPILING = enum.auto()  # A backend's compiling, whenever it comes.
    TESTING = enum.auto()
    OUTSIDE = enum.auto()  # The harness's own work before and after, and the user's callback.


@dataclass(frozen=True)
class Limit:
    """The most seconds that a stage may take: of CPU, of the wall clock, and of waiting."""

    cpu: float = math.inf
    wall: float = math.inf
    waited: float = math.inf

    def is_passed(self, usage: Usage) -> bool:
        return usage.cpu >= self.cpu or usage.wall >= self.wall or usage.waited >= self.waited

    def less(self, usage: Usage) -> "Limit":
        """What is left of it after this usage."""
        return Limit(self.cpu - usage.cpu, self.wall - usage.wall, self.waited - usage.waited)

    def plus(self, seconds: float) -> "Limit":
        return Limit(self.cpu + seconds, self.wall + seconds, self.waited + seconds)

    def not_before(self, usage: Usage) -> "Limit":
        """The same limit, moved up to this usage where that has passed it already."""
        return Limit(max(self.cpu, usage.cpu), max(self.wall, usage.wall), max(self.waited, usage.waited))


NO_LIMIT = Limit()


@dataclass(frozen=True)
class Span:
    """A stretch of a run. Its limit applies to all that its stage has used, earlier spans included."""

    stage: Stage
    limit: Limit = NO_LIMIT


@dataclass(frozen=True)
class _State:
    """It is replaced whole, so that other threads need no lock to read it."""

    span: Span
    booked: dict[Stage, Usage]
    since: Usage  # The tree's reading when the stage last changed.

    def adding(self, stage: Stage, usage: Usage) -> "_State":
        return replace(self, booked=self.booked | {stage: self.booked[stage] + usage})


class Clock:
    """It stands at 0 until `start`. `on_span` is called whenever another span comes into force."""

    def __init__(self, on_span: Callable[[Span], None] = lambda span: None) -> None:
        self.tree: OwnTree | None = None
        self.was_enforced = False  # Whether the watchdog has had to step in.
        self._on_span = on_span
        self._state = _State(Span(Stage.OUTSIDE), dict.fromkeys(Stage, Usage()), Usage())

    def start(self, tree: OwnTree) -> None:
        self.tree = tree
        self._state = _State(self._state.span, self._state.booked, tree.read())

    @property
    def span(self) -> Span:
        return self._state.span

    @contextlib.contextmanager
    def running(self, stage: Stage, limit: Limit = NO_LIMIT) -> Iterator[None]:
        """Book this block to a stage, under a limit. The enclosing span stands meanwhile."""
        outer = self.span
        try:
            self._enter(Span(stage, limit))
            yield
        finally:
            self._enter(outer)

    @contextlib.contextmanager
    def standing_aside(self, stage: Stage, limit: Limit = NO_LIMIT) -> Iterator[None]:
        """Like `running`, for code that is not the run's own, such as a compiler or a callback.

        The processes that it starts are not the run's. Those that the run has started stay on its clock.
        """
        if self.tree is None:
            yield
            return
        outer = self.span.stage
        with self.running(stage, limit):
            before = self.tree.read_members()
            try:
                yield
            finally:
                after = self.tree.disown_all_but(before)
                meanwhile = Usage(cpu=sum(after[process] - before[process] for process in after))
                self._book(outer, meanwhile)
                self._book(stage, Usage() - meanwhile)

    def spent(self, stage: Stage) -> Usage:
        """Measure what a stage has used so far."""
        return self._measure(self._state, stage)

    def look_for_processes(self) -> None:
        """Find the processes that have started since the last look, which may be a while ago."""
        if self.tree is not None:
            self.tree.read(scan=True)

    def estimate_cpu(self, stage: Stage) -> float:
        """Return `spent(stage).cpu` as of the watchdog's last look at other processes. It takes no lock."""
        state = self._state
        booked = state.booked[stage].cpu
        if stage is not state.span.stage or self.tree is None:
            return booked
        return booked + self.tree.estimate_cpu() - state.since.cpu

    def require_time(self) -> None:
        """Raise OutOfTime if the limit in force has passed. It is quick enough for every update."""
        state = self._state
        stage, limit = state.span.stage, state.span.limit
        if limit is NO_LIMIT:
            return
        wall = state.booked[stage].wall + time.monotonic() - state.since.wall
        if self.estimate_cpu(stage) >= limit.cpu or wall >= limit.wall:
            raise OutOfTime

    def is_overdue(self, grace: float) -> bool:
        """Whether the limit in force has been passed by so many seconds."""
        state = self._state
        usage = self._measure(state, state.span.stage)
        return state.span.limit.plus(grace).is_passed(usage) and state is self._state

    def _measure(self, state: _State, stage: Stage) -> Usage:
        booked = state.booked[stage]
        if stage is not state.span.stage or self.tree is None:
            return booked
        return booked + self.tree.read() - state.since

    def _enter(self, span: Span) -> None:
        state = replace(self._state, span=span)
        leaving = self.span.stage
        if span.stage is not leaving and self.tree is not None:
            now = self.tree.read(scan=True)
            state = replace(state.adding(leaving, now - state.since), since=now)
        self._state = state
        self._on_span(span)

    def _book(self, stage: Stage, usage: Usage) -> None:
        self._state = self._state.adding(stage, usage)
