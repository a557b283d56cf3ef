"""What a task adds to the grammar: its inputs, and constants and literals that its examples suggest."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from nram_bench import Example, Signature
from nram_search.structured.engine import tokens as t
from nram_search.structured.notation import Productions, Program, parse

_MOST_LITERALS = t.LISTS - t.TABLES - 8 - 1  # There may be 8 inputs, and fitted weights.
_WIDEST_TABLE = 256
_MOST_MINED = 8
_SEEN = 128
_MOST_THRESHOLDS = 8


def words_of(value: Any) -> list[int]:
    """The integers in a value. A string's are its code points."""
    if isinstance(value, str):
        return list(map(ord, value))
    return value if isinstance(value, list) else [int(value)]


def _mine_literals(answers: Sequence[Any]) -> list[Any]:
    """Find whole answers that recur, and what all answers begin or end with."""
    if not isinstance(answers[0], str | list):
        return []
    share = 0.03 if isinstance(answers[0], str) else 0.2  # A short list recurs by chance.
    counts = Counter(tuple(words_of(answer)) for answer in answers if len(answer) > 1)
    found = [words for words, count in counts.most_common() if count >= max(8, len(answers) * share)]
    if len(counts) > 1:
        found.append(_common_start(list(counts)))
        found.append(_common_start([words[::-1] for words in counts])[::-1])
    found = [words for words in dict.fromkeys(found) if len(words) > 1][:_MOST_LITERALS]
    return ["".join(map(chr, words)) if isinstance(answers[0], str) else list(words) for words in found]


def _common_start(lists: list[tuple[int, ...]]) -> tuple[int, ...]:
    columns = itertools.takewhile(lambda column: len(set(column)) == 1, zip(*lists, strict=False))
    return tuple(column[0] for column in columns)


class Vocabulary:
    """The nonterminals that `productions.py` leaves open, and the literal lists that follow the inputs."""

    def __init__(
        self, signature: Signature, examples: Sequence[Example], output: int, rng: np.random.RandomState
    ) -> None:
        answers = [example.outputs[output] for example in examples]
        pairs = [
            ([word for value in example.inputs for word in words_of(value)], words_of(answer))
            for example, answer in zip(examples, answers, strict=True)
        ]
        seen = [word for inputs, answer in pairs for word in inputs + answer] or [0]
        thresholds = _mine_thresholds(examples, output)
        if signature.outputs[output].is_sequence:
            thresholds += _mine_item_thresholds(pairs)
        self.mined = list(dict.fromkeys(thresholds + _mine_constants(pairs)))
        self.literals = _mine_literals(answers)
        sequences = [position for position, each in enumerate(signature.inputs) if each.is_sequence]
        variables = range(t.LOCALS, t.LOCALS + len(signature.inputs) - len(sequences))
        first_literal = self._first_literal = t.TABLES + len(sequences)
        self.inputs: Productions = {
            "<input>": {f"v{number}": 1 for number in variables},
            "<input_target>": {f"&v{number}": 1 for number in variables},
            "<input_list>": {f"list{number}": 1 for number in range(t.TABLES, first_literal)},
        }
        self.productions: Productions = {
            **self.inputs,
            "<literal>": {f"list{first_literal + number}": 1 for number in range(len(self.literals))},
            "<threshold>": Counter(map(str, thresholds)),
            "<mined>": Counter(map(str, self.mined)),
            "<seen>": Counter(str(seen[index]) for index in rng.randint(len(seen), size=_SEEN)),
        }

        # The sum of a weight for each item, if the answers are that.
        self.table_program: Program | None = None
        if len(sequences) == 1 and signature.outputs[output].type == "int":
            fitted = _fit_weights([words_of(example.inputs[sequences[0]]) for example in examples], answers)
            if fitted:
                least, weights = fitted
                weight = f"at list{first_literal + len(self.literals)} sub item1 {least}"
                self.table_program = parse(f"each list{t.TABLES} loop1{{ += &v0 {weight} }} return v0")
                self.literals.append(weights)

    def measure_literals(self, program: Program) -> float:
        """Give what the literals in a program add to its size."""
        numbered = enumerate(self.literals, start=self._first_literal)
        return sum(len(literal) * 0.75 for number, literal in numbered if t.token(t.LIST, number) in program)


def _fit_weights(lists: list[list[int]], answers: list[int]) -> tuple[int, list[int]] | None:
    """Fit the answers as linear in the counts of items. Give the first item that has a weight, and those."""
    items = sorted({item for words in lists for item in words})
    if not items or items[-1] - items[0] >= _WIDEST_TABLE or len(lists) < 1.5 * len(items):
        return None
    width = items[-1] - items[0] + 1
    counts = np.array(
        [np.bincount(np.array(words, dtype=int) - items[0], minlength=width) for words in lists]
    )
    weights = np.round(np.linalg.lstsq(counts, np.array(answers), rcond=None)[0]).astype(int)
    used = np.flatnonzero(weights)
    if not len(used) or np.mean(counts @ weights == answers) < 0.95 or abs(weights).max() >= 2**31:
        return None
    return items[0] + int(used[0]), weights[used[0] : used[-1] + 1].tolist()


def _mine_constants(pairs: list[tuple[list[int], list[int]]]) -> list[int]:
    """Find values that stand out: ones that answers add or drop, and usual differences from the inputs."""
    tallies: list[Counter[int]] = [Counter() for _ in range(4)]
    added, dropped, common, shifts = tallies
    for inputs, answer in pairs:
        added.update(set(answer) - set(inputs))
        dropped.update(set(inputs) - set(answer))
        common.update(inputs)
        shifts.update({abs(after - before) for before, after in zip(inputs, answer, strict=False)})
    mined = []
    for tally in tallies:
        ranked = tally.most_common(_MOST_MINED + 1)
        usual = ranked[-1][1] if len(ranked) > _MOST_MINED else 1
        mined += [value for value, count in ranked if count > 2 * usual and abs(value) < 2**31]
    return mined


def _mine_thresholds(examples: Sequence[Example], output: int) -> list[int]:
    """Find the few values of an integer input, if there are any, at which the answer changes."""
    thresholds = []
    for position, value in enumerate(examples[0].inputs):
        if isinstance(value, int):
            points = sorted((int(each.inputs[position]), each.outputs[output]) for each in examples)
            thresholds += _find_steps(points)
    return thresholds


def _mine_item_thresholds(pairs: list[tuple[list[int], list[int]]]) -> list[int]:
    """Find the few values, if there are any, from which on items reach the answer more or less often."""
    given = Counter(word for inputs, _ in pairs for word in inputs)
    returned = Counter(word for _, answer in pairs for word in answer)
    return _find_steps([(value, round(returned[value] / count)) for value, count in sorted(given.items())])


def _find_steps(points: Sequence[tuple[int, Any]]) -> list[int]:
    steps = [after[0] for before, after in itertools.pairwise(points) if before[1] != after[1]]
    return steps if len(steps) <= _MOST_THRESHOLDS else []
