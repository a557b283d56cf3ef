"""The door to the engine: climb from a program, or run one, on examples from a pool."""

from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np

from nram_bench import Array
from nram_search.kernels import entry, random_state
from nram_search.structured.engine import annealing, assembler, interpreter
from nram_search.structured.engine import tokens as t
from nram_search.structured.engine.mutation import Grammar
from nram_search.structured.engine.vectors import LANES, aligned_words
from nram_search.structured.notation import Program
from nram_search.structured.pool import EXAMPLE_COST, Pool, Weights

# What each kind of token adds to a program's size.
_SIZES = np.ones(t.KINDS)
_SIZES[[t.DO, t.END, t.TABLE, t.TRUTH, t.RETURN]] = 0
_SIZES[t.TARGET] = 0.1
_SIZES[t.VARIABLE] = 1.05  # So that 0 is written as such, not as a variable that is never set.
_SIZES[[t.LIST, t.RANGE, t.RANGE_BACKWARD]] = 0.5
_SIZES[[t.EACH_BACKWARD, t.BREAK, t.STORE]] = 1.3
_SIZES[t.SWAP] = 2.3  # Its operands cost next to nothing, and it must not undercut an assignment.
# What the text has beyond the tokens. A climb does not count these, but a trial does.
_GUARD_SIZE = 1.5
_PADDING_SIZE = 1.5

_DEEPEST_TEMPLATE = 24
_FULL_BUDGET = 2_000_000
_CALL_WORK = 50_000  # What goes on in Python round a call takes about as long as so many instructions.


class Climb(NamedTuple):
    """How to climb. `annealing.SETTINGS` says what most of these mean."""

    work: int
    temperature: float
    size_penalty: float
    floor: float = 0.1  # As a share of the examples.
    margin: float = 1.0  # In examples.
    near_cost: int = interpreter.ITEM_COST
    slope: int = 0
    comparison: int = interpreter.BY_POSITION
    second_move: int = 15
    stops_when_right: bool = True
    most_instructions: int = _FULL_BUDGET  # For one block.


class Trial(NamedTuple):
    """How a program did on a whole pool."""

    program: Program
    size: float
    wrong: Array  # For each example.
    turns: Array
    cost: float  # From 0 to about 1, with credit for what is nearly right.
    misses: Array  # Whether each token's two registers saw an index TOO_LOW or TOO_HIGH.


@cache
def _compiled_climb() -> Any:
    return entry(annealing.climb)


def measure(program: Program) -> float:
    """Give a program's size, as a climb counts it."""
    return cast(Any, annealing.measure).py_func(program, len(program), _SIZES)


class Climber:
    """The engine's memory, and a count of what it has done."""

    def __init__(self, rng: np.random.RandomState) -> None:
        self.candidates = 0
        self.work = 0
        best, present, draft, spare = np.zeros((4, t.MOST_TOKENS + 4), dtype=np.int64)
        self._space = annealing.Workspace(
            best=best,
            present=present,
            draft=draft,
            spare=spare,
            code=np.zeros(assembler.MOST_INSTRUCTIONS, dtype=assembler.INSTRUCTION),
            registers=aligned_words(assembler.REGISTERS),
            masks=np.zeros(assembler.REGISTERS, dtype=np.int64),
            misses=np.zeros((assembler.REGISTERS, 2), dtype=np.int64),
            places=np.zeros(2 * t.MOST_TOKENS + 8, dtype=np.int64),
            opened=np.zeros((t.MOST_TOKENS, 4), dtype=np.int64),
            stack=np.zeros(_DEEPEST_TEMPLATE, dtype=np.int64),
            costs=np.zeros((2, 0), dtype=np.int64),
            remembered=np.zeros((annealing.REMEMBERED, 2), dtype=np.int64),
            sizes=_SIZES,
            state=random_state(rng),
        )

    def climb(
        self, start: Program, grammar: Grammar, pool: Pool, chosen: Array, weights: Weights, how: Climb
    ) -> Program:
        """Anneal on the chosen examples, and give the best program that was met."""
        self._space.remembered[:] = 0
        settings = self._call(start, grammar, pool, chosen, pool.lay_out(chosen, weights), how)
        return tuple(self._space.best[: settings["length"]].tolist())

    def try_out(self, program: Program, grammar: Grammar, pool: Pool) -> Trial:
        """Run a program on every example."""
        everything = np.arange(len(pool))
        blocks = pool.whole
        how = Climb(
            work=0, temperature=0, size_penalty=0, near_cost=128, slope=2, comparison=interpreter.WITH_GAPS
        )
        self._space.misses[:] = 0
        settings = self._call(program, grammar, pool, everything, blocks, how)
        misses = self._space.misses[assembler.TEMPORARIES :][: 2 * len(program) + 2] != 0
        stores = [2 * position for position, token in enumerate(program) if token & 255 == t.STORE]
        return Trial(
            program,
            measure(program)
            + _GUARD_SIZE * misses.sum()
            + _PADDING_SIZE * misses[stores, interpreter.TOO_HIGH].sum(),
            wrong=blocks[:, interpreter.WRONG].ravel()[: len(pool)] != 0,
            turns=blocks[:, interpreter.TURNS].ravel()[: len(pool)].copy(),
            cost=settings["cost"] / EXAMPLE_COST / len(pool),
            misses=misses,
        )

    def _call(
        self, start: Program, grammar: Grammar, pool: Pool, chosen: Array, blocks: Array, how: Climb
    ) -> Any:
        settings = np.zeros(1, dtype=annealing.SETTINGS)
        given = how._asdict() | {
            "floor": how.floor * EXAMPLE_COST * len(chosen),
            "margin": how.margin * EXAMPLE_COST,
            "lists": pool.lists,
            "capacity": pool.capacity,
            "length": len(start),
        }
        most_instructions = given.pop("most_instructions")
        for name, value in given.items():
            settings[name] = value
        # Enough for two nested loops, with room to spare on the smallest examples.
        reaches = np.maximum.reduceat(pool.reaches[chosen], np.arange(0, len(chosen), LANES))
        wanted = 400 + 20 * (reaches + 1) ** 2
        if not how.work or not how.stops_when_right:
            wanted = 400 + 20.0 * blocks[:, interpreter.TURN_LIMIT].max(axis=1)
        budgets = np.minimum(wanted, most_instructions).astype(np.int64)
        self._space.best[: len(start)] = start
        space = self._space._replace(costs=np.zeros((2, len(blocks)), dtype=np.int64))
        _compiled_climb()(space, grammar, blocks, budgets, settings)
        self.candidates += int(settings["candidates"][0])
        self.work += int(settings["spent"][0]) + _CALL_WORK
        return settings[0]
