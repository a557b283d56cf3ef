"""Solve for a program's last step: given what the expressions compute, how do they make the answer?

Pairs of expressions are never built. They are matched through a random projection, by one matrix product.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from nram_bench import Array
from nram_search.structured.enumeration.banks import Rows
from nram_search.structured.enumeration.expressions import SPARE, Expression
from nram_search.structured.enumeration.scopes import (
    FIRST,
    GREATEST,
    LAST,
    LEAST,
    MOST,
    PRODUCT,
    SUM,
    LoopScope,
)

_MATCHES = 3  # Of one kind. The few examples here cannot tell them apart, but the pool may.
_MOST_BRANCHES = 4
_BRANCH_VALUES = 60
_FILTERED_VALUES = 40
_PAIRED_TESTS = 1500
_COMBINED_VALUES = 100
_CHUNK = 4096


def _projection(size: int) -> Array:
    return np.random.default_rng(size).integers(1, 2**24, size=size).astype(float)


def find_values(values: Rows, target: Array) -> Iterator[Expression]:
    """Find the target as a value, a sum or difference of two, or a linear function of one or two."""
    usable = np.flatnonzero(~np.isnan(values.data).any(axis=1))
    if not len(usable):
        return
    data = values.data[usable]
    expressions = [values.expressions[row] for row in usable]
    weights = _projection(len(target))
    keys = np.einsum("rc,c->r", data, weights)
    wanted = target @ weights
    for row in np.flatnonzero(keys == wanted)[:_MATCHES]:
        yield expressions[row]

    low, high = target.argmin(), target.argmax()
    scales = np.round((target[high] - target[low]) / (data[:, high] - data[:, low]))
    shifts = target[low] - scales * data[:, low]
    fitting = (scales * keys + shifts * weights.sum() == wanted) & (abs(scales) + abs(shifts) < GREATEST)
    for row in np.flatnonzero(fitting)[:_MATCHES]:
        yield f"add mul $0 {int(scales[row])} {int(shifts[row])}", expressions[row]

    distinct, firsts = np.unique(keys, return_index=True)
    for template, needed in (("add $0 $1", wanted - keys), ("sub $0 $1", keys - wanted)):
        places = np.minimum(np.searchsorted(distinct, needed), len(distinct) - 1)
        rows = np.flatnonzero(distinct[places] == needed)
        for row in rows[np.argsort(rows + firsts[places[rows]])][:_MATCHES]:
            yield template, expressions[row], expressions[firsts[places[row]]]
    yield from _fit_pairs(Rows(data, expressions).head(_COMBINED_VALUES), target)


def _fit_pairs(values: Rows, target: Array) -> Iterator[Expression]:
    """Find the target as a·u + b·v + c, by least squares on every pair of values."""
    data = values.data.astype(float)
    centred = data - data.mean(axis=1, keepdims=True)
    gram = centred @ centred.T
    moments = centred @ target
    u, v = np.triu_indices(len(data), 1)
    determinants = gram[u, u] * gram[v, v] - gram[u, v] ** 2
    a = np.round((moments[u] * gram[v, v] - moments[v] * gram[u, v]) / determinants)
    b = np.round((moments[v] * gram[u, u] - moments[u] * gram[u, v]) / determinants)
    c = target[0] - a * data[u, 0] - b * data[v, 0]
    weights = _projection(len(target))
    keys = data @ weights
    fitting = a * keys[u] + b * keys[v] + c * weights.sum() == target @ weights
    magnitudes = abs(a) + abs(b) + abs(c)
    pairs = np.flatnonzero(fitting & (a * b != 0) & (magnitudes < GREATEST))
    for pair in pairs[np.argsort(magnitudes[pairs], kind="stable")][:_MATCHES]:
        template = f"add add mul $0 {int(a[pair])} mul $1 {int(b[pair])} {int(c[pair])}"
        yield template, values.expressions[u[pair]], values.expressions[v[pair]]


def find_choice(values: Rows, tests: Rows, target: Array, statement: str) -> Iterator[Expression]:
    """Learn a decision list greedily: `if` a test, the statement with one value, `else` the rest."""
    matches = values.data == target
    truths = tests.data.astype(np.float32)
    left = np.ones(len(target), dtype=bool)
    branches: list[tuple[Expression, Expression]] = []
    for _ in range(_MOST_BRANCHES):
        hits = np.count_nonzero(matches[:, left], axis=1)
        if hits.max() == left.sum():
            choice: Expression = (statement, values.expressions[hits.argmax()])
            for test, value in reversed(branches):
                choice = "if $0 { $1 } { $2 }", test, (statement, value), choice
            if branches:
                yield choice
            return
        # Among so many expressions, a costly one covers a few cells by chance.
        likely = np.argsort(np.log2(2 + np.arange(len(hits))) / 4 - hits, kind="stable")[:_BRANCH_VALUES]
        pure = truths @ (left & ~matches[likely]).T.astype(np.float32) == 0
        gains = pure.any(axis=1) * (truths @ left.astype(np.float32))
        best = (gains - np.log2(2 + np.arange(len(gains))) / 4).argmax()
        if not gains[best]:
            return
        branches.append((tests.expressions[best], values.expressions[likely[pure[best].argmax()]]))
        left &= ~tests.data[best]


def find_tests(tests: Rows, barred: Array, groups: Array) -> Iterator[Expression]:
    """Find a test, or two together, that hold in no barred cell and in some cell of each group.

    `groups` is cell × group.
    """
    groups = groups.astype(np.float32)
    rows = np.arange(len(tests.data))
    for column in groups.T[:6]:  # Most tests fail early, which saves the product.
        rows = rows[tests.data[rows[:, None], np.flatnonzero(column)].any(axis=1)]
    rows = rows[(tests.data[rows].astype(np.float32) @ groups).all(axis=1)]
    trespasses = tests.data[rows][:, barred]
    for row in rows[~trespasses.any(axis=1)][:_MATCHES]:
        yield tests.expressions[row]
    cheap = trespasses[:_PAIRED_TESTS].astype(np.float32)
    first, second = np.nonzero(np.triu(cheap @ cheap.T == 0, 1))
    order = np.argsort(first + second, kind="stable")[:_CHUNK]
    first, second = rows[first[order]], rows[second[order]]
    enough = ((tests.data[first] & tests.data[second]).astype(np.float32) @ groups).all(axis=1)
    for pair in np.flatnonzero(enough)[:_MATCHES]:
        yield "both $0 $1", tests.expressions[first[pair]], tests.expressions[second[pair]]


def find_products(scope: LoopScope, tests: Rows, factors: Array, totals: Array) -> Iterator[tuple[int, int]]:
    """Find a test and a factor whose products sum to each example's total. Give their rows."""
    weights = _projection(len(totals))
    weighted = (np.nan_to_num(factors) * weights[scope.parents]).T
    for first in range(0, len(tests.data), _CHUNK):
        sums = tests.data[first : first + _CHUNK].astype(float) @ weighted
        rows, columns = np.nonzero(sums == totals @ weights)
        for pair in np.argsort((first + rows + 1) * (columns + 1), kind="stable")[:_MATCHES]:
            yield first + rows[pair], columns[pair]


def _find_thresholds(values: Rows, count: int) -> Rows:
    """Compare each value, both ways, with the constant for which that holds in about `count` cells."""
    data = []
    expressions = []
    for row, value in zip(values.data, values.expressions, strict=True):
        ordered = np.sort(row[abs(row) < GREATEST])
        if 0 < count < len(ordered):
            data += [row < ordered[count], row >= ordered[-count]]
            expressions += [
                (f"less $0 {int(ordered[count])}", value),
                (f"at_most {int(ordered[-count])} $0", value),
            ]
    return Rows(np.array(data, dtype=bool).reshape(-1, values.data.shape[1]), expressions)


def find_filters(
    scope: LoopScope, values: Rows, tests: Rows, counts: Array
) -> Iterator[tuple[Expression, Array]]:
    """Find a test, or two together, that hold so many times in each example. Give their cells too."""
    membership = (scope.parents[:, None] == np.arange(len(counts))).astype(np.float32)
    for single in (_find_thresholds(values.head(_FILTERED_VALUES), int(counts.sum())), tests):
        found = single.data.astype(np.float32) @ membership
        for row in np.flatnonzero((found == counts).all(axis=1))[:_MATCHES]:
            yield single.expressions[row], single.data[row]
    rows = np.flatnonzero((found >= counts).all(axis=1))[: 4 * _PAIRED_TESTS]
    wide = Rows(tests.data[rows], [tests.expressions[row] for row in rows])
    for first, second in islice(
        find_products(scope, wide, wide.data[: _PAIRED_TESTS // 3], counts), _MATCHES
    ):
        both = "both $0 $1", wide.expressions[first], wide.expressions[second]
        yield both, wide.data[first] & wide.data[second]


def find_best_turns(scope: LoopScope, keys: Rows, target: Array) -> Iterator[Expression]:
    """Find the target as the item or the index of the turn in which some value is least or greatest."""
    for fold in (LEAST, MOST):
        is_best = keys.data == scope.fold(fold, keys.data)[:, scope.parents]
        for leaf in scope.own[:2]:
            if not np.isin(target, leaf.data).mean() > 0.5:
                continue
            for tie, comparison in ((FIRST, "less"), (LAST, "at_most")):
                for default in (-1, 0):
                    chosen = scope.fold(tie._replace(start=default), np.where(is_best, leaf.data, np.nan))
                    for row in np.flatnonzero((chosen == target).all(axis=1))[:_MATCHES]:
                        test = f"{comparison} $0 {SPARE}" if fold is LEAST else f"{comparison} {SPARE} $0"
                        body = f"if {test} {{ = &{SPARE} $0 = &$v $1 }} {{ }}"
                        template = f"= &{SPARE} {fold.start} {scope.reduction(body, default)}"
                        yield template, keys.expressions[row], leaf.expressions[0]


def find_reductions(scope: LoopScope, values: Rows, tests: Rows, target: Array) -> Iterator[Expression]:
    """Find the target as a count, or as a sum, an extreme, the first or the last of values under a test."""
    for test, _ in find_filters(scope, values, tests, target):
        yield scope.reduction("+= &$v 1", 0, "$0"), test
    for some_tests, factors in ((tests, 2 * _FILTERED_VALUES), (tests.head(_PAIRED_TESTS), _PAIRED_TESTS)):
        for row, factor in islice(find_products(scope, some_tests, values.data[:factors], target), _MATCHES):
            yield scope.reduction("+= &$v $0", 0, "$1"), values.expressions[factor], tests.expressions[row]

    yield from find_best_turns(scope, values.head(_PAIRED_TESTS), target)
    for fold in (SUM, MOST, LEAST, PRODUCT):
        template = scope.reduction(fold.statement, fold.start)
        yield from find_values(
            Rows(scope.fold(fold, values.data), [(template, each) for each in values.expressions]), target
        )

    membership = scope.parents[:, None] == np.arange(len(target))
    wanted = target[scope.parents]
    for data, value in zip(values.data[:_FILTERED_VALUES], values.expressions, strict=False):
        hits = data == wanted
        groups = membership & hits[:, None]
        defaults = np.unique(target[~groups.any(axis=0)])  # The answers where no turn has them.
        if len(defaults) > 1:
            continue
        groups = groups[:, ~np.isin(target, defaults)]
        before = scope.fold(FIRST._replace(start=GREATEST), np.where(hits, scope.turn, np.nan)[None])[0]
        after = scope.fold(LAST, np.where(hits, scope.turn, np.nan)[None])[0]
        for fold, barred in (
            (MOST, data > wanted),
            (LEAST, data < wanted),
            (FIRST, scope.turn < before[scope.parents]),
            (LAST, scope.turn > after[scope.parents]),
        ):
            start = int(defaults[0]) if len(defaults) else fold.start
            for test in find_tests(tests, barred, groups):
                yield scope.reduction(fold.statement, start, "$1"), value, test
