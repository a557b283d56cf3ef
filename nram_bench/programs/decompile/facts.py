"""What each register must hold under each pattern of zeros, if a run stays among the patterns reached."""

from collections.abc import Sequence

from nram_bench.programs.decompile.folding import Folder
from nram_bench.programs.decompile.reach import Visit
from nram_bench.programs.graph import Node

_MOST_PATTERNS = 128  # The work grows with their square.
_KEPT_NUMBERS = (-1, 0, 1, 2)  # With all numbers, a counter would never settle.
_WORK_PER_REGISTER = 5

State = tuple[Node, ...]  # For each register: a number, or the first register that always equals it.


def find_register_states(
    folder: Folder, visits: Sequence[Visit], next_values: Sequence[Sequence[Node]], filled: int
) -> list[State]:
    """Interpret abstractly: from the start, follow each move between patterns that may happen."""
    unknown = [_assume_nothing(folder, visit) for visit in visits]
    if len(visits) > _MOST_PATTERNS:
        return unknown
    states = {index: unknown[index] for index, visit in enumerate(visits) if all(visit.is_zero[filled:])}
    pending = list(states)
    while pending:
        index = pending.pop()
        if visits[index].halts:
            continue
        values = list(map(folder.evaluator(states[index]), next_values[index]))
        alike = list(map(folder.zero_alike, values))
        folder.work.spend(_WORK_PER_REGISTER * len(visits) * len(values))
        for target, visit in enumerate(visits):
            if _may_arrive(folder, alike, visit):
                arriving = _arrive(folder, values, visit)
                state = _join(arriving, states.get(target, arriving), unknown[target])
                if state != states.get(target):
                    states[target] = state
                    pending.append(target)
    return [states[index] for index in range(len(visits))]


def _assume_nothing(folder: Folder, visit: Visit) -> State:
    return tuple(
        folder.zero if is_zero else folder.graph.register(register, is_nonzero=True)
        for register, is_zero in enumerate(visit.is_zero)
    )


def _may_arrive(folder: Folder, values: Sequence[Node], visit: Visit) -> bool:
    """Whether registers with these values can be 0 just where the visit's are."""
    assumed = {folder.zero: True, folder.one: False}
    pairs = zip(values, visit.is_zero, strict=True)
    return all(assumed.setdefault(value, is_zero) == is_zero for value, is_zero in pairs)


def _arrive(folder: Folder, values: Sequence[Node], visit: Visit) -> State:
    """Replace the values that the visit's pattern settles."""
    return tuple(
        folder.zero if is_zero else folder.one if value.is_boolean else value
        for value, is_zero in zip(values, visit.is_zero, strict=True)
    )


def _join(arriving: State, before: State, unknown: State) -> State:
    """Keep the numbers, and the equalities between registers, that both states have."""
    pairs = list(zip(arriving, before, strict=True))
    return tuple(
        new if new is old and new.number in _KEPT_NUMBERS else unknown[pairs.index((new, old))]
        for new, old in pairs
    )
