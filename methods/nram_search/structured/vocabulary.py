"""What a task adds to the grammar: its inputs, and constants and literals that its examples suggest."""

import itertools
import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from nram_bench import Example, Signature
from nram_search.structured.engine import tokens as t
from nram_search.structured.notation import Productions

_MOST_LITERALS = t.LISTS - t.TABLES - 8
_MOST_MINED = 8
_SEEN = 128
_MOST_THRESHOLDS = 6


def words_of(value: Any) -> list[int]:
    """The integers in a value. A string's are its code points."""
    if isinstance(value, str):
        return list(map(ord, value))
    return value if isinstance(value, list) else [int(value)]


def mine_literals(answers: Sequence[Any]) -> list[Any]:
    """Find whole answers that recur, and what all answers begin or end with."""
    if not isinstance(answers[0], str | list):
        return []
    counts = Counter(tuple(words_of(answer)) for answer in answers if len(answer) > 1)
    found = [words for words, count in counts.most_common() if count > 1 and count >= len(answers) / 15]
    if len(counts) > 1:
        found.append(os.path.commonprefix(list(counts)))  # type: ignore[type-var]
        found.append(os.path.commonprefix([words[::-1] for words in counts])[::-1])  # type: ignore[type-var]
    found = [words for words in dict.fromkeys(found) if len(words) > 1][:_MOST_LITERALS]
    return ["".join(map(chr, words)) if isinstance(answers[0], str) else list(words) for words in found]


def task_productions(
    signature: Signature, examples: Sequence[Example], output: int, literals: int, rng: np.random.RandomState
) -> Productions:
    """Give the nonterminals that `productions.py` leaves open."""
    lists = sum(each.is_sequence for each in signature.inputs)
    variables = range(t.LOCALS, t.LOCALS + len(signature.inputs) - lists)
    first_literal = t.TABLES + lists
    pairs = [
        ([word for value in example.inputs for word in words_of(value)], words_of(example.outputs[output]))
        for example in examples
    ]
    seen = [word for inputs, answer in pairs for word in inputs + answer] or [0]
    mined = _mine_constants(pairs) + _mine_thresholds(examples, output)
    return {
        "<input>": {f"v{number}": 1 for number in variables},
        "<input_target>": {f"&v{number}": 1 for number in variables},
        "<input_list>": {f"list{number}": 1 for number in range(t.TABLES, first_literal)},
        "<literal>": {f"list{first_literal + number}": 1 for number in range(literals)},
        "<mined>": Counter(map(str, mined)),
        "<seen>": Counter(str(seen[index]) for index in rng.randint(len(seen), size=_SEEN)),
    }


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
            changes = [after[0] for before, after in itertools.pairwise(points) if before[1] != after[1]]
            if len(changes) <= _MOST_THRESHOLDS:
                thresholds += changes
    return thresholds
