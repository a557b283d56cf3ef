"""What each register must hold under each pattern of zeros, if a run stays among the patterns reached."""

from collections.abc import Sequence

from nram_bench.programs.decompile.folding import Folder
from nram_bench.programs.decompile.reach import Visit
from nram_bench.programs.graph import Node

_MOST_PATTERNS = 128  # The work grows with their square.
State = tuple[Node, ...]  # For each register: a number, or the first register that always equals it.


def register_states(
    folder: Folder, visits: Sequence[Visit], next_values: Sequence[Sequence[Node]], filled: int
) -> list[State]:
    """An abstract interpretation: from the start, follow each move between patterns that may happen."""
    graph = folder.graph
    unknown = [
        tuple(
            folder.zero if zero else graph.register(r, is_nonzero=True)
            for r, zero in enumerate(visit.is_zero)
        )
        for visit in visits
    ]
    if len(visits) > _MOST_PATTERNS:
        return unknown
    states = {index: unknown[index] for index, visit in enumerate(visits) if all(visit.is_zero[filled:])}
    pending = list(states)
    while pending:
        if visits[index := pending.pop()].halts:
            continue
        values = [*map(folder.evaluator(states[index]), next_values[index])]
        alike = [*map(folder.zero_alike, values)]
        for target, visit in enumerate(visits):
            is_zero = {folder.zero: True, folder.one: False}
            if any(
                is_zero.setdefault(node, zero) != zero
                for node, zero in zip(alike, visit.is_zero, strict=True)
            ):
                continue
            arriving = [
                folder.zero if zero else folder.one if value.is_boolean else value
                for value, zero in zip(values, visit.is_zero, strict=True)
            ]
            pairs = [*zip(arriving, states.get(target, arriving), strict=True)]
            state = tuple(
                new
                if new is old and new.number in (-1, 0, 1, 2)
                else unknown[target][pairs.index((new, old))]
                for new, old in pairs
            )
            if state != states.get(target):
                states[target] = state
                pending.append(target)
    return [states[index] for index in range(len(visits))]
