"""The search for one output: a portfolio of climbs and enumeration, which share an archive of programs."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from nram_bench import Array, Signature
from nram_search.structured import moves
from nram_search.structured.archive import Archive
from nram_search.structured.climber import Climb, Climber, Trial
from nram_search.structured.engine import tokens as t
from nram_search.structured.engine.interpreter import BY_POSITION, BY_PREFIX, WITH_GAPS
from nram_search.structured.engine.mutation import Grammar
from nram_search.structured.engine.vectors import LANES
from nram_search.structured.enumeration.enumerator import MOST_CELLS, Enumerator
from nram_search.structured.enumeration.scopes import BASES
from nram_search.structured.notation import Move, Program, build_grammar, kinds, parse
from nram_search.structured.pool import Case, Pool, Weights
from nram_search.structured.productions import PRODUCTIONS
from nram_search.structured.sketches import CLIMB, OUTLINES, sketch_productions, weigh_outline
from nram_search.structured.vocabulary import Vocabulary
from nram_search.structured.writing import Part

SECOND = 120_000_000  # About how much work a core does in a second.

_STARTS = {"int": "return v0", "bool": "return truth equal v0 0"}
_REPAIRS = 6
_SHRINKING = Climb(
    0, temperature=0.05, size_penalty=0.06, floor=0.001, margin=0, second_move=35, stops_when_right=False
)
_SHRINKING_EXAMPLES = 48
_WIDTHS = (600, 1500, 4000, 1500, 8000)  # Of each round of enumeration in turn.
_PLAINLY_SIMPLE = 8  # A size.
_LEAST_ENUMERATION = SECOND // 2
_ENUMERATED_EXAMPLES = 40
_LEAST_ENUMERATED_EXAMPLES = 12
_ENUMERATED_ITEMS = 280


class Explorer:
    """The programs that have been found for one output, and the choice of what to try next."""

    def __init__(
        self,
        signature: Signature,
        output: int,
        cases: Sequence[Case],
        doubts_labels: bool,
        rng: np.random.RandomState,
    ) -> None:
        self.climber = Climber(rng)
        self.improved_at = 0  # The work that had been done when the best program last changed.
        self._signature = signature
        self._has_lists = any(parameter.is_sequence for parameter in signature.inputs)
        self._output = output
        self._type = signature.outputs[output].type
        self._doubts_labels = doubts_labels
        self._rng = rng
        self._vocabulary = Vocabulary(signature, [case.example for case in cases], output, rng)
        self._productions = {
            **PRODUCTIONS,
            **sketch_productions(CLIMB, self._type),
            **self._vocabulary.productions,
        }
        self.grammar = build_grammar(moves.EVERY_MOVE, self._productions)
        self._start = parse(_STARTS.get(self._type, "return &list0"))
        self._proposals = self._enumerate()
        self._spent = dict.fromkeys(self._shares(), 0)
        self._use_cases(cases, [])

    @property
    def best(self) -> Trial:
        """The best program so far."""
        return self.archive.best

    @property
    def owes_enumeration(self) -> bool:
        """Whether the best program fits, but may be a roundabout form of what enumeration finds at once."""
        is_doubtful = self.archive.fits(self.best) and self.best.size > _PLAINLY_SIMPLE
        return is_doubtful and self._spent[self._take_proposal] < _LEAST_ENUMERATION

    @property
    def part(self) -> Part:
        """The best program, ready to be written."""
        return Part(self.best.program, self.best.misses, self._vocabulary.literals)

    def use_cases(self, cases: Sequence[Case]) -> None:
        """Judge all programs by these examples from now on."""
        self._use_cases(cases, [trial.program for trial in (self.best, *self.archive.elite)])

    def explore(self) -> None:
        """Take one step of the strategy that is furthest behind its share of the work."""
        shares = self._shares()
        head_start = SECOND // 20  # What is easy, a few climbs find first.
        strategy = min(
            shares,
            key=lambda each: (self._spent[each] + head_start * (each != self._climb_afresh)) / shares[each],
        )
        if self.owes_enumeration:
            strategy = self._take_proposal
        before = self.climber.work
        strategy()
        self._spent[strategy] += self.climber.work - before + 1

    def _shares(self) -> dict[Callable[[], None], float]:
        early = self.climber.work < 10 * SECOND
        return {
            self._climb_afresh: 3,
            self._climb_on: 3,
            self._climb_sketch: 2 if early else 4,
            self._take_proposal: 3 if early else 0.7,
        }

    def _use_cases(self, cases: Sequence[Case], programs: list[Program]) -> None:
        self.pool = Pool(self._signature, cases, self._output, self._vocabulary.literals)
        self.archive = Archive(self.pool, self._try_out(self._start), self._doubts_labels)
        for program in programs:
            self.archive.add(self._try_out(program))

    def _climb_afresh(self) -> None:
        self._climb(self._start, self._choose_examples(), self._draw_climb())

    def _climb_on(self) -> None:
        parent = self.archive.choose_parent(self._rng)
        if not parent.wrong.any():
            self._keep(self._shrink(parent, effort=8))
            return
        chosen = self._choose_examples(parent.wrong)
        self._climb(parent.program, chosen, self._draw_climb())

    def _climb_sketch(self) -> None:
        chosen = self._choose_examples()
        weights = self._draw_weights(chosen)
        how = self._draw_climb()
        odds = np.array([weigh_outline(outline, self._has_lists) for outline in OUTLINES])
        grammar = self._sketches[self._rng.choice(len(odds), p=odds / odds.sum())]
        drawing = how._replace(
            work=2 * how.work, temperature=0, size_penalty=0.001, second_move=0, margin=0.5
        )
        sketch = self.climber.climb(self._start, grammar, self.pool, chosen, weights, drawing)
        how = how._replace(work=how.work // 2)
        filled = self.climber.climb(sketch, self._adjusting, self.pool, chosen, weights, how)
        self._climb(filled, chosen, how)

    @cached_property
    def _sketches(self) -> list[Grammar]:
        return [
            build_grammar(
                [Move("draw a sketch", 1, kinds(t.RETURN), f"INSTEAD {outline}")],
                {**self._productions, **sketch_productions(outline, self._type)},
            )
            for outline in OUTLINES
        ]

    @cached_property
    def _adjusting(self) -> Grammar:
        return build_grammar(moves.ADJUSTING + moves.BRANCHING, self._productions)

    @cached_property
    def _tidying(self) -> Grammar:
        return build_grammar(moves.EVERY_MOVE + moves.TIDYING, self._productions)

    def _take_proposal(self) -> None:
        program = next(self._proposals)
        if program:
            self._keep(self._try_out(program))

    def _enumerate(self) -> Iterator[Program | None]:
        yield self._vocabulary.table_program
        while True:
            for width, base in self._plan_rounds():
                examples = [self.pool.cases[number].example for number in self._choose_small_examples(base)]
                enumerator = Enumerator(
                    self._signature, examples, self._output, self._vocabulary.mined, width, base
                )
                for program in enumerator.propose():
                    candidates, work = enumerator.take_counts()
                    self.climber.candidates += candidates
                    self.climber.work += work
                    yield program
                self.climber.work += SECOND // 50
                yield None

    def _plan_rounds(self) -> list[tuple[int, int | None]]:
        """Give each round of enumeration its width, and the base of the digits that it loops over, if any."""
        rounds: list[tuple[int, int | None]] = [(width, None) for width in _WIDTHS]
        if not self._has_lists:
            rounds[1:1] = [(_WIDTHS[0], base) for base in BASES]
            rounds += [(_WIDTHS[2], base) for base in BASES]
        return rounds

    def _climb(self, start: Program, chosen: Array, how: Climb) -> None:
        """Climb, and go on with more examples for as long as all the chosen ones come out right."""
        for _ in range(_REPAIRS):
            weights = self._draw_weights(chosen)
            trial = self._try_out(self.climber.climb(start, self.grammar, self.pool, chosen, weights, how))
            self._keep(trial)
            if trial.wrong[chosen].any() or not trial.wrong.any():
                return
            start = trial.program
            chosen = self._extend(chosen, trial.wrong)

    def _draw_climb(self) -> Climb:
        rng = self._rng
        size_penalty = 0.004 * 10 ** rng.random_sample()
        longest = min(10**7, 10**6 + self.climber.work // 10)
        return Climb(
            work=int(longest * 0.1 ** rng.random_sample()),
            temperature=size_penalty * rng.uniform(0.5, 1.3),
            size_penalty=size_penalty,
            floor=rng.choice([0.1, 0.3]),
            near_cost=rng.choice([48, 96, 192]),
            slope=2,
            comparison=rng.choice([BY_POSITION, WITH_GAPS, BY_PREFIX]),
            second_move=10,
            most_instructions=int(self.pool.usual_budget * rng.choice([0.3, 1, 8], p=[0.35, 0.57, 0.08])),
        )

    def _draw_weights(self, chosen: Array) -> Weights:
        """Count rare answers for more, or a constant would do well."""
        weights = self.pool.answer_counts[chosen] ** -self._rng.choice([0, 0.5, 1])
        return Weights(weights / weights.mean(), exactness=self._rng.choice([0.15, 0.4, 0.7]), haste=0.02)

    def _choose_examples(self, failed: Array | None = None) -> Array:
        """Draw a few blocks of examples, at times with a leaning to those that defeat the kept programs."""
        rng = self._rng
        few_answers = self.pool.answer_counts.mean() > len(self.pool) / 3
        count = LANES * rng.choice([2, 4, 6] if few_answers else [1, 1, 2, 4])
        odds = (0.1 + self.archive.hardness()) ** rng.choice([0, 0, 1, 2]) / np.sqrt(self.pool.answer_counts)
        odds[self.pool.extents > np.quantile(self.pool.extents, rng.choice([0.3, 0.7, 1, 1]))] *= 1e-3
        if failed is not None:
            count += LANES
            odds[failed] *= max(1, odds.sum() / odds[failed].sum() / 4)
        return np.sort(self._draw_order(odds)[:count])

    def _choose_small_examples(self, base: int | None) -> Array:
        """Draw examples to enumerate on: small, with varied answers, and some that the best gets wrong."""
        if not self._has_lists and not base and self._rng.random_sample() < 0.5:
            # The smallest, so that a loop up to an integer can be afforded.
            smallest = np.flatnonzero(np.cumsum(self.pool.extents) <= MOST_CELLS)[:_ENUMERATED_EXAMPLES]
            if len(smallest) >= _LEAST_ENUMERATED_EXAMPLES:
                return smallest
        odds = (1 + 4 * self.best.wrong) / self.pool.answer_counts**0.7
        limit = max(
            8, np.sort(self.pool.extents)[: 2 * _ENUMERATED_EXAMPLES][-1] * self._rng.choice([0.3, 1])
        )
        odds[self.pool.extents > limit] *= (limit / self.pool.extents[self.pool.extents > limit]) ** 4
        order = self._draw_order(odds)[:_ENUMERATED_EXAMPLES]
        affordable = np.cumsum(np.minimum(self.pool.extents[order], 20)) <= _ENUMERATED_ITEMS
        return order[: max(24, affordable.sum())]

    def _draw_order(self, odds: Array) -> Array:
        return np.argsort(self._rng.exponential(size=len(odds)) / odds)

    def _extend(self, chosen: Array, failed: Array) -> Array:
        """Add a block of examples, with some that failed."""
        odds = np.ones(len(self.pool))
        odds[failed] = len(odds) / failed.sum()
        odds[chosen] = 1e-9
        return np.union1d(
            chosen, [*self._draw_order(odds)[: LANES - 1], self._rng.choice(np.flatnonzero(failed))]
        )

    def _keep(self, trial: Trial) -> None:
        best = self.best
        if self.archive.fits(trial) and trial.size < 2 * best.size + 100 * (not self.archive.fits(best)):
            trial = self._shrink(trial, effort=1)
        self.archive.add(trial)
        if self.best is not best:
            self.improved_at = self.climber.work

    def _shrink(self, trial: Trial, effort: int) -> Trial:
        """Look for a smaller program that is right wherever this one is."""
        chosen = np.sort(self._rng.permutation(np.flatnonzero(~trial.wrong))[:_SHRINKING_EXAMPLES])
        tries = 0.0
        while tries < 2:
            how = _SHRINKING._replace(
                work=int(effort * trial.size**2 * 8_000),
                temperature=self._rng.uniform(0.03, 0.09),
                most_instructions=1000 + 40 * int(trial.turns[chosen].max()),
            )
            weights = Weights(haste=0.0002)
            smaller = self._try_out(
                self.climber.climb(trial.program, self._tidying, self.pool, chosen, weights, how)
            )
            broken = np.flatnonzero(smaller.wrong & ~trial.wrong)
            if len(np.setdiff1d(broken, chosen)):
                chosen = np.union1d(chosen, self._rng.permutation(broken)[:LANES])
                tries += 0.25
            elif len(broken) or smaller.size > trial.size - 0.01:
                tries += 1
            else:
                trial = smaller
        return trial

    def _try_out(self, program: Program) -> Trial:
        trial = self.climber.try_out(program, self.grammar, self.pool)
        return trial._replace(size=trial.size + self._vocabulary.measure_literals(program))
