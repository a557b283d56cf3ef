"""Pieces of the classics' samplers. Each draws for one example, and ranges include both ends."""

from nram_tasks.classics.base import Rng


def draw_integer(rng: Rng, least: int, most: int) -> int:
    """Draw one uniform integer."""
    return int(rng.randint(least, most + 1))


def draw_list(rng: Rng, least: int, most: int, length: int) -> list[int]:
    """Draw uniform integers."""
    return rng.randint(least, most + 1, size=length).tolist()


def draw_values(rng: Rng, size: int) -> list[int]:
    """Draw `size` values up to a bound that is itself drawn, so that repeats are common."""
    return draw_list(rng, 0, draw_integer(rng, 1, 2 * size + 2), size)


def draw_word(rng: Rng, length: int) -> list[int]:
    """Draw a word of the letters 0, 1 and 2."""
    return draw_list(rng, 0, 2, length)


def draw_two_words(rng: Rng, size: int) -> tuple[list[int], list[int]]:
    """Draw a word of `size` letters, and one of 1 to `size`."""
    return draw_word(rng, size), draw_word(rng, draw_integer(rng, 1, size))


def draw_directed_edges(rng: Rng, size: int) -> tuple[list[int], list[int]]:
    """Draw up to 2·size edges in random order. Half of the graphs have a path from 0 through all nodes."""
    path = [0]
    if rng.random_sample() < 0.5:
        path += (1 + rng.permutation(size - 1)).tolist()
    others = draw_integer(rng, 0, 2 * size - (len(path) - 1))
    sources = path[:-1] + draw_list(rng, 0, size - 1, others)
    targets = path[1:] + draw_list(rng, 0, size - 1, others)
    order = rng.permutation(len(sources))
    return [sources[edge] for edge in order], [targets[edge] for edge in order]
