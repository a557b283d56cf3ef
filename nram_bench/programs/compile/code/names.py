"""Which names a function assigns, and where an assignment hides all earlier ones."""

import ast
import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Names(NamedTuple):
    """A function's local names, and the places where one may take a new type."""

    assigned: tuple[str, ...]
    renewals: frozenset[tuple[ast.AST, str]]  # A statement or a loop's target, with a name that it assigns.


@functools.lru_cache(maxsize=128)
def find_names(function: ast.FunctionDef) -> Names:
    """Find the local names.

    A statement outside any `if` or loop renews a name, and so does a loop outside which it is never read.
    """
    renewals: set[tuple[ast.AST, str]] = set()
    for statement in function.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
            renewals.update((statement, name) for name in list_assigned([statement]))
    targets: set[tuple[ast.AST, str]] = set()
    shared: set[str] = set()
    read = set(_list_read(function))
    # Each node comes with the enclosing loops' names.
    pending: list[tuple[ast.AST, frozenset[str]]] = [(function, frozenset())]
    while pending:
        node, looping = pending.pop()
        match node:
            case ast.Name(name, ast.Load()) | ast.AugAssign(ast.Name(name)) if name not in looping:
                shared.add(name)
            case ast.For(target, iterable, body, otherwise):
                own = frozenset(list_assigned([target]))
                shared |= own & looping & read
                targets.update((target, name) for name in own)
                pending += [(each, looping | own) for each in body]
                pending += [(each, looping) for each in (target, iterable, *otherwise)]
                continue
            case ast.ListComp(_, clauses) | ast.GeneratorExp(_, clauses):
                pending.append((clauses[0].iter, looping))
                looping |= frozenset(list_assigned(clause.target for clause in clauses))
                pending += [
                    (each, looping) for each in (node.elt, *clauses[0].ifs, clauses[0].target, *clauses[1:])
                ]
                continue
        pending += [(each, looping) for each in ast.iter_child_nodes(node)]
    renewals.update((target, name) for target, name in targets if name not in shared)
    return Names(tuple(dict.fromkeys(list_assigned(function.body))), frozenset(renewals))


def _list_read(function: ast.FunctionDef) -> Iterator[str]:
    for node in ast.walk(function):
        match node:
            case ast.Name(name, ast.Load()) | ast.AugAssign(ast.Name(name)):
                yield name


def list_assigned(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """Yield the names that these statements or targets assign in their own scope."""
    pending = list(nodes)
    while pending:
        match pending.pop():
            case ast.Name(name, ast.Store()):
                yield name
            case ast.FunctionDef() | ast.expr() as node if not isinstance(node, ast.Tuple | ast.List):
                pass
            case node:
                pending.extend(ast.iter_child_nodes(node))
