"""Inputs drawn from their types alone, for a function that comes without a sampler."""

import string
from typing import Any

import numpy as np

from nram_bench.signature import Signature

_CORNERS = (0, 1, -1, 2)
_ALPHABETS = (
    "ab",
    "abcde",
    string.ascii_lowercase,
    string.ascii_lowercase + " " * 6,
    string.ascii_letters + string.digits + " " * 6,
    string.digits,
    "()[]",
    string.ascii_letters + string.digits + string.punctuation + " \t\n",
)


def draw_inputs(signature: Signature, rng: np.random.RandomState, size: int) -> tuple[Any, ...]:
    """Draw one example's inputs, with lists and strings of up to `size` items.

    They share one range of values and one alphabet, so that equal values are common.
    """
    least, most = _draw_range(signature, rng, size)
    alphabet = _ALPHABETS[rng.randint(len(_ALPHABETS))]
    all_full = rng.random_sample() < 0.5
    inputs: list[Any] = []
    for parameter in signature.inputs:
        length = size if all_full else rng.randint(size + 1)
        if parameter.type == "bool":
            inputs.append(bool(rng.randint(2)))
        elif parameter.type == "int":
            inputs.append(_draw_integer(rng, least, most, size))
        elif parameter.type == "list[int]":
            inputs.append(_draw_items(rng, least, most, length))
        else:
            letters = _draw_items(rng, 0, len(alphabet) - 1, length)
            inputs.append("".join(alphabet[letter] for letter in letters))
    return tuple(inputs)


def _draw_range(signature: Signature, rng: np.random.RandomState, size: int) -> tuple[int, int]:
    bounds = [3, size + 2, 2 * size + 10, 5 * size + 20, 100, 1_000]
    if signature.types[0].count("int") < 2:  # Two may be the sides of a table, which must fit in memory.
        bounds.append(10_000)
    bound = bounds[rng.randint(len(bounds))]
    ranges = [(-bound, bound)] * 4 + [(0, bound)] * 2 + [(1, bound), (-bound, -1)]
    return ranges[rng.randint(len(ranges))]


def _draw_integer(rng: np.random.RandomState, least: int, most: int, size: int) -> int:
    chance = rng.random_sample()
    if chance < 0.1:
        return _CORNERS[rng.randint(len(_CORNERS))]
    if chance < 0.25:  # It may be a position or a count.
        return int(rng.randint(size + 1))
    return int(rng.randint(least, most + 1))


def _draw_items(rng: np.random.RandomState, least: int, most: int, length: int) -> list[int]:
    """Draw items, which now and then have a shape that chance would hardly give."""
    items = rng.randint(least, most + 1, size=length).tolist()
    shapes = [
        sorted(items),
        sorted(items, reverse=True),
        items[:1] * length,
        items[: (length + 1) // 2] + items[: length // 2][::-1],  # A palindrome.
    ]
    shape = rng.randint(5 * len(shapes))
    return shapes[shape] if shape < len(shapes) else items
