"""The notation of templates, and the tables that the engine draws from.

A template is words in prefix order, as tokens are. `<name>` is a production of that nonterminal, `{ }` is a
block, and `loop{` opens the body of a new loop. Words in capitals copy from the old program.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from nram_bench import Array
from nram_search.structured.engine import mutation as m
from nram_search.structured.engine import tokens as t
from nram_search.structured.engine.tokens import token

Program = tuple[int, ...]
Productions = Mapping[str, Mapping[str, float]]
"""For each nonterminal, its templates and their weights."""


def kinds(*members: int) -> int:
    """Make a set of kinds of token."""
    return sum(1 << member for member in set(members))


OPERATORS = kinds(*range(t.ADD, t.MAX + 1))
VALUES = kinds(*range(t.CONSTANT, t.TRUTH)) | OPERATORS
COMPARISONS = kinds(t.LESS, t.AT_MOST, t.EQUAL, t.UNEQUAL)
TESTS = COMPARISONS | kinds(t.BOTH, t.EITHER)
LOOPS = kinds(*range(t.EACH, t.WHILE + 1))
ACTIONS = kinds(*range(t.SET, t.IF))
STATEMENTS = m.MOVABLE
GAPS = STATEMENTS | kinds(t.END, t.RETURN)


class Move(NamedTuple):
    """A way to change a program: the template takes the place of a site of one of the kinds.

    A template with BEFORE and AFTER takes the place of the site's whole statement. What it has ahead of
    OUTER goes before the outermost statement round the site. One that begins with INSTEAD is a whole program.
    """

    name: str
    weight: float
    sites: int
    template: str
    span: int = m.SUBTREE


_PLAIN = (
    "length at from_end abs truth add sub mul div mod min max less at_most equal unequal both either "
    "push pop swap_items swap break if each each_backward range range_backward while return"
)
_UPDATES = {"=": t.REPLACE, "+=": t.ADD, "-=": t.SUB, "*=": t.MUL, "min=": t.MIN, "max=": t.MAX}
_WORDS = {
    **{word: getattr(t, word.upper()) for word in _PLAIN.split()},
    **{word: token(t.SET, operator) for word, operator in {**_UPDATES, "//=": t.DIV, "%=": t.MOD}.items()},
    **{f"[]{word}": token(t.STORE, operator) for word, operator in _UPDATES.items()},
    **{f"[-]{word}": token(t.STORE_FROM_END, operator) for word, operator in _UPDATES.items()},
    **{f"v{number}": token(t.VARIABLE, number) for number in range(t.VARIABLES)},
    **{f"&v{number}": token(t.TARGET, number) for number in range(t.VARIABLES)},
    **{f"list{number}": token(t.LIST, number) for number in range(t.LISTS)},
    **{f"&list{number}": token(t.TABLE, number) for number in range(t.TABLES)},
    **{f"loop{number}{{": token(t.DO, number) for number in range(1, t.LOOPS)},
    **{f"index{number}": token(t.INDEX, number) for number in range(1, t.LOOPS)},
    **{f"item{number}": token(t.ITEM, number) for number in range(1, t.LOOPS)},
    "{": t.DO,
    "}": t.END,
    "loop{": token(m.NEW_LOOP, t.DO),
    "index": token(m.SOME_LOOP, t.INDEX),
    "item": token(m.SOME_LOOP, t.ITEM),
    # A name with & is changed, and one without is read. A new one is the same throughout its move.
    "variable": token(m.SOME_VARIABLE, t.VARIABLE),
    "&variable": token(m.SOME_VARIABLE, t.TARGET),
    "new": token(m.NEW_VARIABLE, t.VARIABLE),
    "&new": token(m.NEW_VARIABLE, t.TARGET),
    "table": token(m.SOME_TABLE, t.LIST),
    "&table": token(m.SOME_TABLE, t.TABLE),
    "new_table": token(m.NEW_TABLE, t.LIST),
    "&new_table": token(m.NEW_TABLE, t.TABLE),
    "same_list": token(m.SAME_LIST, t.LIST),
    "&same_table": token(m.SAME_LIST, t.TABLE),
    **{word: getattr(m, word) for word in ("HEAD", "OUTER", "BEFORE", "OLD", "AFTER", "TAIL", "OPERANDS")},
    "MOVED": m.MOVED,
    "NUDGED": token(m.NUDGED, t.CONSTANT),
    "BODY": token(m.BODY, kinds(t.DO)),
    "ITS_BLOCK": token(m.PART, kinds(t.DO)),
    "ITS_VALUE": token(m.PART, VALUES),
    "ITS_TEST": token(m.PART, TESTS),
    "ANY_VALUE": token(m.SIMILAR, VALUES & ~kinds(t.CONSTANT)),
    "ANY_TEST": token(m.SIMILAR, TESTS),
    "ANY_STATEMENT": token(m.SIMILAR, STATEMENTS),
}
_NEEDS = {
    m.SOME_LOOP: m.IN_LOOP,
    t.BREAK: m.IN_LOOP,
    m.SOME_VARIABLE: m.HAS_VARIABLE,
    m.SOME_TABLE: m.HAS_TABLE,
}


def parse(text: str) -> Program:
    """Read words that name no nonterminal."""
    return tuple(_WORDS[word] if word in _WORDS else token(t.CONSTANT, int(word)) for word in text.split())


def build_grammar(moves: Sequence[Move], productions: Productions) -> m.Grammar:
    """Make the engine's tables. A template that names a nonterminal with no productions is left out."""
    productions = _without_dead_ends(_reachable(moves, productions))
    numbers = {name: number for number, name in enumerate(productions, start=1)}
    symbols: list[int] = []

    def add(template: str, *header: int) -> tuple[int, int]:
        start = len(symbols)
        words = template.split()
        symbols.extend(header)
        symbols.extend(
            token(m.CHOICE, numbers[word]) if word in numbers else parse(word)[0] for word in words
        )
        symbols.append(m.STOP)
        return start, _needs(template)

    usable = [move for move in moves if _is_usable(move.template, productions)]
    options = [[(*add(_spell_out(move.template), move.sites, move.span), move.weight) for move in usable]]
    for templates in productions.values():
        options.append([(*add(template), weight) for template, weight in templates.items()])
    choices = np.stack([_fill_slots(each) for each in options], axis=1)
    return m.Grammar(choices, np.array(symbols, dtype=np.int64))


def _spell_out(template: str) -> str:
    if template.startswith("INSTEAD"):
        return template.removeprefix("INSTEAD")
    if "BEFORE" not in template:
        template = template.replace("OUTER", "OUTER BEFORE") if "OUTER" in template else f"BEFORE {template}"
        template += " AFTER"
    if "OUTER" not in template:
        template = f"OUTER {template}"
    return f"HEAD {template} TAIL"


@cache
def _needs(template: str) -> int:
    """What a template needs of its place. It may open a loop itself."""
    needs = 0
    opened = 0
    for word in template.split():
        if word == "loop{":
            opened = m.IN_LOOP
        needs |= _NEEDS.get(_WORDS.get(word, 0) & 255, 0) & ~opened
    return needs


def _is_usable(template: str, names: Iterable[str]) -> bool:
    return all(word in names for word in template.split() if word.startswith("<"))


def _reachable(moves: Sequence[Move], productions: Productions) -> Productions:
    reached: dict[str, Mapping[str, float]] = {}
    templates = [move.template for move in moves]
    for template in templates:
        for word in template.split():
            if word in productions and word not in reached:
                reached[word] = productions[word]
                templates.extend(productions[word])
    return reached


def _without_dead_ends(productions: Productions) -> Productions:
    while True:
        names = {name for name, templates in productions.items() if templates}
        kept = {
            name: {each: weight for each, weight in templates.items() if weight and _is_usable(each, names)}
            for name, templates in productions.items()
            if templates
        }
        if kept == productions:
            return kept
        productions = kept


def _fill_slots(options: list[tuple[int, int, float]]) -> Array:
    """For each context, give the options that it allows slots in proportion to their weights."""
    starts, needs, weights = (np.array(column) for column in zip(*options, strict=True))
    slots = np.full((m.CONTEXTS, m.SLOTS), -1, dtype=np.int16)
    for context in range(m.CONTEXTS):
        bounds = np.cumsum(weights * (needs & ~context == 0))
        if bounds[-1]:
            slots[context] = starts[
                np.searchsorted(bounds / bounds[-1], (np.arange(m.SLOTS) + 0.5) / m.SLOTS)
            ]
    return slots
