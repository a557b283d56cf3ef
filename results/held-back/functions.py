"""Twelve functions that played no part in the making of the search. Tuning on them would spoil them."""

import itertools


def spread(xs: list[int]) -> int:
    return max(xs) - min(xs)


def count_peaks(xs: list[int]) -> int:
    return sum(xs[i - 1] < xs[i] > xs[i + 1] for i in range(1, len(xs) - 1))


def weighted_sum(xs: list[int]) -> int:
    return sum(position * x for position, x in enumerate(xs, start=1))


def clamp_all(xs: list[int], bound: int) -> list[int]:
    return [max(-abs(bound), min(abs(bound), x)) for x in xs]


def drop_repeats(xs: list[int]) -> list[int]:
    return [x for x, _ in itertools.groupby(xs)]


def suffix_minima(xs: list[int]) -> list[int]:
    return list(itertools.accumulate(reversed(xs), min))[::-1]


def longest_climb(xs: list[int]) -> int:
    longest = length = 0
    for i, x in enumerate(xs):
        length = length + 1 if i and xs[i - 1] < x else 1
        longest = max(longest, length)
    return longest


def best_trade(xs: list[int]) -> int:
    least_so_far = itertools.accumulate(xs, min)
    return max((x - least for x, least in zip(xs, least_so_far, strict=True)), default=0)


def count_ones(n: int) -> int:
    return n.bit_count()


def interleave(a: list[int], b: list[int]) -> list[int]:
    return [x for pair in itertools.zip_longest(a, b) for x in pair if x is not None]


def squeeze_spaces(text: str) -> str:
    return "".join(" " if letter == " " else "".join(run) for letter, run in itertools.groupby(text))


def next_greater(xs: list[int]) -> list[int]:
    return [next((y for y in xs[i + 1 :] if y > x), -1) for i, x in enumerate(xs)]
