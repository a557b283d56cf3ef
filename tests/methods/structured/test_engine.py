"""The engine means what the text of its programs means, in Python and as an NRAM."""

import random
import sys

import numpy as np
import pytest

import nram_bench as nb
from nram_bench.examples.layout import Layout
from nram_search.structured.climber import Climb
from nram_search.structured.engine import tokens
from nram_search.structured.notation import parse
from nram_search.structured.pool import Weights

STARTS = {int: "return v0", bool: "return truth equal v0 0", list: "return &list0", str: "return &list0"}


class TooLargeError(Exception):
    """Past here, the engine may run out of room or of turns."""


def call_while_small(text, inputs):
    lines = 0

    def watch(frame, event, _):
        nonlocal lines
        lines += 1
        values = frame.f_locals.values()
        words = [word for value in values for word in (value if isinstance(value, list) else [value])]
        longest = max((len(value) for value in values if isinstance(value, list | str)), default=0)
        if lines > 400 or longest > 25 or any(isinstance(word, int) and abs(word) > 200 for word in words):
            raise TooLargeError
        return watch

    namespace = {}
    exec(text, namespace)
    tracer = sys.gettrace()
    sys.settrace(watch)
    try:
        return namespace["solve"](*inputs)
    finally:
        sys.settrace(tracer)


def draw_inputs(rng, with_string):
    items = [rng.randint(-3, 6) for _ in range(rng.randint(0, 5))]
    letters = "".join(rng.choice("ab!") for _ in range(rng.randint(0, 3)))
    return (letters, items, rng.random() < 0.5) if with_string else (items, items[::2], rng.randint(-2, 5))


@pytest.mark.parametrize(("kind", "with_string"), [(int, False), (list, False), (bool, True), (list, True)])
def test_random_programs_give_what_their_text_gives(bench, kind, with_string):
    rng = random.Random(0)
    inputs = [draw_inputs(rng, with_string) for _ in range(24)]
    source = bench(inputs, [kind() for _ in inputs])
    # A climb that is paid for size wanders through large programs.
    wander = Climb(
        work=15_000,
        temperature=3,
        size_penalty=-0.5,
        floor=100,
        margin=100,
        stops_when_right=False,
        most_instructions=500,
    )
    compared = 0
    kinds = set()
    for number in range(60):
        program = source.climber.climb(
            parse(STARTS[kind]), source.grammar, source.pool, np.arange(16), Weights(), wander
        )
        trial = source.try_out(program)
        text = source.write(trial)
        # One endless loop uses up its block's instructions, and the other examples' misses go unseen.
        if "2147483647" in text or trial.turns.max() > 500:
            continue
        pairs = []
        for each in inputs:
            try:
                answer = call_while_small(text, each)
            except TooLargeError:
                continue
            pairs.append((each, answer))
        if not pairs:
            continue
        check = bench(*zip(*pairs, strict=True))
        assert not check.try_out(program).wrong.any(), text
        compared += len(pairs)
        kinds |= {token & 255 for token in program}
        if number % 6 == 0:
            model = nb.compile_program(text, signature=check.signature)
            layout = Layout(check.signature)
            batch = layout.wide_batch(check.examples, room=64, steps=5000)
            final = nb.run_discrete(model, batch).memory
            assert [layout.decode(*rows) for rows in zip(batch.start, final, strict=True)] == [
                each.outputs for each in check.examples
            ], text
    assert compared > 600
    assert len(kinds) >= tokens.KINDS - 4


@pytest.mark.parametrize(
    ("value", "arguments", "wrapped"),
    [
        ("add v8 v9", (2**31 - 1, 1), -(2**31)),
        ("sub v8 v9", (-(2**31), 1), 2**31 - 1),
        ("mul v8 v9", (2**16, 2**16), 0),
        ("abs v8", (-(2**31), 0), -(2**31)),
        ("div v8 v9", (-(2**31), -1), 2**31 - 1),
    ],
)
def test_an_overflow_makes_the_example_wrong(bench, value, arguments, wrapped):
    assert bench([arguments], [wrapped]).try_out(f"return {value}").wrong.all()


@pytest.mark.parametrize(("word", "function"), [("div", int.__floordiv__), ("mod", int.__mod__)])
def test_division_rounds_down_at_every_magnitude(bench, word, function):
    values = [1, -1, 7, -7, 2**31 - 1, 1 - 2**31, 2**24 + 1, 46_341]
    inputs = [(a, b) for a in values for b in values]
    assert not bench(inputs, [function(*each) for each in inputs]).try_out(f"return {word} v8 v9").wrong.any()


def test_a_program_past_its_limit_of_turns_is_wrong(bench):
    counting = "range 0 v8 loop1{ += &v0 1 } return v0"
    assert bench([(10,), (11,)], [10, 11], step_limit=10).try_out(counting).wrong.tolist() == [False, True]


def test_only_misses_that_happened_are_guarded(bench):
    program = "each list3 loop1{ if less item1 at list3 add index1 1 { += &v0 1 } { } } return v0"
    rises = bench([([1, 2, 0],)], [1])
    assert rises.write(rises.try_out(program)).splitlines()[1:] == [
        "    result = 0",
        "    for i, x in enumerate(a):",
        "        if i + 1 < len(a) and x < a[i + 1]:",
        "            result += 1",
        "    return result",
    ]


def test_own_names_avoid_those_of_the_arguments(bench):
    total = bench([([1, 2], 3)], [6])
    total.signature = nb.Signature((("x", "list[int]"), ("result", "int")), total.signature.outputs)
    text = total.write(total.try_out("each list3 loop1{ += &v0 v8 += &v1 item1 } return v0"))
    assert call_while_small(text, ([1, 2], 3)) == 6
