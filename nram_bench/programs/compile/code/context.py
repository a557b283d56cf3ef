"""The state of one pass over a function: its scopes and variables, and the calls that are being inlined."""

import ast
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from nram_bench.errors import InputError, nearest
from nram_bench.programs.compile.code.arguments import match_arguments
from nram_bench.programs.compile.code.flow import (
    NO_IMPORTS,
    Block,
    Flow,
    Loop,
    Operand,
    RefusedError,
    Variable,
)
from nram_bench.programs.compile.code.lists import Lists
from nram_bench.programs.compile.code.names import find_names
from nram_bench.programs.compile.code.source import Source, read_prelude
from nram_bench.programs.compile.code.values import (
    NONE,
    Inference,
    NotYetKnownError,
    Plain,
    SequenceType,
    Storage,
    Trait,
    TupleType,
    Type,
    Value,
    make_tuple,
    wrong_type,
)
from nram_bench.programs.compile.text import error_at

_RESULT = "return"  # The key of a call's result. No variable can have this name.
_DEEPEST_CALL = 16
_MOST_VISITS = 40_000

Node = ast.stmt | ast.expr


@dataclass
class Facts:
    """What the passes so far have learned about one scope. Each call of a function has its own."""

    types: dict[Hashable, Type] = field(default_factory=dict)
    storages: dict[Hashable, Storage] = field(default_factory=dict)
    inner: dict[Hashable, "Facts"] = field(default_factory=dict)


@dataclass(eq=False)
class Scope:
    """A function's names, or a comprehension's."""

    facts: Facts
    assigned: frozenset[str]
    outer: "Scope | None" = None
    in_prelude: bool = False
    fixed: dict[str, Value] = field(default_factory=dict)  # The parameters that are never assigned.
    functions: dict[str, ast.FunctionDef] = field(default_factory=dict)
    renewals: frozenset[tuple[ast.AST, str]] = frozenset()
    versions: Counter[str] = field(default_factory=Counter)
    variables: dict[Hashable, Variable] = field(default_factory=dict)
    loops: list[Loop] = field(default_factory=list)
    end: Block | None = None  # Where a helper's `return` goes.
    keys: Counter[Hashable] = field(default_factory=Counter)


@dataclass
class Problem:
    """Something that could not be compiled. If a type was missing, the next pass may manage."""

    place: Node
    refusal: RefusedError


class Context:
    """One pass. A part that is refused is noted and skipped, so that the rest can still teach types."""

    execute: Callable[[Sequence[ast.stmt]], None]
    evaluate: Callable[[ast.expr], Value]
    return_from_main: Callable[[Value], None]

    def __init__(self, source: Source, facts: Facts, inference: Inference) -> None:
        self.source = source
        self.is_raw = source.signature is None
        self.inference = inference
        self.flow = Flow()
        self.heap: Lists | None = None
        self.globals = Scope(facts, frozenset(), functions=source.functions)
        self.scope = self.globals
        self.node: Node = source.main  # What is being translated.
        self.place: Node = source.main  # The same, or the user's code that led into the prelude.
        self.problems: list[Problem] = []
        self.used: set[ast.stmt] = set()  # The functions and constants that were translated.
        self.changed_lists: list[str] = []  # The inputs that the function gets a copy of.
        self._calls: list[ast.FunctionDef] = []
        self._visits = 0

    @property
    def lists(self) -> Lists:
        if self.heap is None:
            raise RefusedError(
                "A raw memory has no room for lists or strings. Use its cells, or `def solve(…)`"
            )
        return self.heap

    def attempt(self, node: Node, translate: Callable[[], Value | None]) -> Value | None:
        """Translate a node. If it is refused, note why and return None."""
        self._visits += 1
        if self._visits > _MOST_VISITS:
            raise InputError(
                f"The program has over {_MOST_VISITS:,} parts, helpers included. Make it shorter."
            )
        before = self.node, self.place
        self.node = node
        if not self.scope.in_prelude:
            self.place = node
        try:
            return translate()
        except RefusedError as refusal:
            self.problems.append(Problem(self.place, refusal))
            return None
        finally:
            self.node, self.place = before

    def first_error(self) -> InputError:
        """Make the error for the first problem that is not the mere result of another."""
        problem = min(self.problems, key=lambda each: isinstance(each.refusal, NotYetKnownError))
        return error_at(problem.place, str(problem.refusal))

    def new_key(self, purpose: str) -> Hashable:
        """Make a key for something that the present node needs, which every pass makes alike."""
        self.scope.keys[self.node, purpose] += 1
        return self.node, purpose, self.scope.keys[self.node, purpose]

    def new_type(self, is_text: bool = False) -> SequenceType:
        """The type of a list or string that the present node makes."""
        storages = self.scope.facts.storages
        key = self.new_key("string" if is_text else "list")
        if key not in storages:
            storages[key] = self.inference.new_storage()
        if is_text:
            self.inference.add_item(storages[key], Plain.CHARACTER)
        return SequenceType(storages[key], is_text)

    def new_scope(self, purpose: str, assigned: frozenset[str], outer: Scope | None) -> Scope:
        facts = self.scope.facts.inner.setdefault(self.new_key(purpose), Facts())
        return Scope(facts, assigned, outer, in_prelude=outer is None or outer.in_prelude)

    @contextmanager
    def within(self, scope: Scope) -> Iterator[None]:
        before = self.scope
        self.scope = scope
        try:
            yield
        finally:
            self.scope = before

    def find_scope(self, name: str) -> Scope | None:
        """Find the scope that gives a name its meaning, if any does."""
        scope: Scope | None = self.scope
        while scope and not (name in scope.assigned or name in scope.fixed or name in scope.functions):
            scope = scope.outer
        return scope

    def load_name(self, name: str) -> Value:
        scope = self.find_scope(name)
        if scope is None:
            return self._load_constant(name)
        if name in scope.functions:
            raise RefusedError("Call the function. It cannot be passed around")
        if name in scope.fixed:
            return scope.fixed[name]
        with self.within(scope):
            self.flow.check_mark(self._variable((name, "is set")))
            return self.load((name, scope.versions[name]))

    def store_name(self, name: str, value: Value) -> None:
        if name in self.scope.functions:
            raise RefusedError(f"{name} is a function. Use another name")
        if (self.node, name) in self.scope.renewals:
            self.scope.versions[name] += 1  # No older value can be seen again, so the type may change.
        self.store((name, self.scope.versions[name]), value)
        self.flow.set_mark(self._variable((name, "is set")))

    def type_of(self, name: str) -> Type:
        """The type that a local name is known to have."""
        return self.scope.facts.types.get((name, self.scope.versions[name]), Plain.UNKNOWN)

    def load(self, key: Hashable) -> Value:
        """The present value of a name, or of a hidden variable."""
        kind = self.scope.facts.types.get(key, Plain.UNKNOWN)
        if isinstance(kind, TupleType):
            words = [self.flow.variable(self._variable((key, index))) for index in range(len(kind.items))]
            return make_tuple(list(map(Value, kind.items, words)))
        if kind is Plain.MEMORY_SIZE:
            return Value(kind, wraps=1)
        return Value(kind, self.flow.variable(self._variable(key)))

    def store(self, key: Hashable, value: Value) -> None:
        """Set a name, or a hidden variable, and widen its type to cover the value."""
        types = self.scope.facts.types
        _require_storable(value)
        types[key] = self.inference.widen(types.get(key, Plain.UNKNOWN), value.type)
        value = self._convert(value, types[key], may_share=self.scope.in_prelude)
        for index, part in enumerate(value.parts):
            self.flow.copy(self._variable((key, index)), part.word)
        self.flow.copy(self._variable(key), value.word)

    def word_for_item(self, sequence: Value, item: Value) -> Operand:
        """Make the word that stands for an item in a list, and widen the list's type to cover it."""
        assert isinstance(sequence.type, SequenceType)
        _require_storable(item)
        item = self._convert(item, self.inference.add_item(sequence.type.storage, item.type), may_share=False)
        if not item.parts:
            return item.word
        address = self.lists.allocate(len(item.parts))
        for offset, part in enumerate(item.parts):
            self.lists.write_cell(address, offset, part.word)
        return address

    def item_from_word(self, sequence: Value, word: Operand) -> Value:
        """The item that a word in a list stands for."""
        assert isinstance(sequence.type, SequenceType)
        kind = sequence.type.item
        if not isinstance(kind, TupleType):
            return Value(kind, word)
        return make_tuple([Value(item, self.lists.read_cell(word, n)) for n, item in enumerate(kind.items)])

    def make_sequence(self, items: Sequence[Value], is_text: bool = False) -> Value:
        made = self.lists.make(self.new_type(is_text), len(items))
        for position, item in enumerate(items):
            self.lists.write(made, position, self.word_for_item(made, item))
        return made

    def as_sequence(self, value: Value) -> Value:
        """A list or string as it is, and a character as a string."""
        if value.type is Plain.CHARACTER:
            return self.make_sequence([value], is_text=True)
        if not isinstance(value.type, SequenceType):
            raise wrong_type("a list or a string", value.type)
        return value

    def like(self, original: Value, new_list: Value) -> Value:
        """Take a list that the prelude made as a string, if it was made from one."""
        if not isinstance(new_list.type, SequenceType):
            raise wrong_type("a list", new_list.type)
        assert isinstance(original.type, SequenceType)
        kind = SequenceType(new_list.type.storage, original.type.is_text)
        return Value(kind, new_list.word, is_fresh=True)

    def copy(self, sequence: Value) -> Value:
        return self.like(sequence, self.call_prelude("list_copy", sequence))

    def call_prelude(self, name: str, *arguments: Value, **keywords: Value) -> Value:
        return self.inline(read_prelude()[name], None, arguments, keywords)

    def inline(
        self,
        function: ast.FunctionDef,
        home: Scope | None,
        arguments: Sequence[Value],
        keywords: dict[str, Value],
    ) -> Value:
        """Translate a call in place. `home` is where the function was defined, or None for the prelude."""
        if (home and function in self._calls) or len(self._calls) > _DEEPEST_CALL:
            raise RefusedError("Write a loop in place of the recursion, with a list as its stack if need be")
        scope = self.enter(
            function,
            home,
            match_arguments(function, arguments, keywords, self.evaluate, in_prelude=home is None),
        )
        scope.end = Block()
        self._calls.append(function)
        try:
            with self.within(scope):
                self.execute(function.body)
                if self.flow.is_reachable:
                    if scope.facts.types.get(_RESULT, Plain.NONE) is not Plain.NONE:
                        raise RefusedError(f"End {function.name} with a `return` of a value")
                    self.leave(NONE)
                self.flow.start(scope.end)
                return self.load(_RESULT)
        finally:
            self._calls.pop()

    def enter(self, function: ast.FunctionDef, home: Scope | None, arguments: dict[str, Value]) -> Scope:
        """Make the scope of a call, with its parameters set."""
        self.used.add(function)
        assigned, renewals = find_names(function)
        scope = self.new_scope(function.name, frozenset(assigned), home)
        scope.functions = {each.name: each for each in function.body if isinstance(each, ast.FunctionDef)}
        scope.renewals = renewals
        with self.within(scope):
            for name in assigned:
                self.flow.set_mark(self._variable((name, "is set")), False)
            for name, value in arguments.items():
                if name in assigned or name in scope.functions:
                    self.store_name(name, value)
                    continue
                if home:
                    _require_storable(value)
                scope.fixed[name] = value._replace(is_fresh=False, wraps=int(value.type is Plain.MEMORY_SIZE))
        return scope

    def leave(self, result: Value) -> None:
        """Return from the function in hand."""
        if self.scope.end is None:
            self.return_from_main(result)
            return
        if result.type is Plain.NONE:
            types = self.scope.facts.types
            types[_RESULT] = self.inference.widen(types.get(_RESULT, Plain.UNKNOWN), Plain.NONE)
        else:
            self.store(_RESULT, result)
        self.flow.jump(self.scope.end)

    def _variable(self, key: Hashable) -> Variable:
        variables = self.scope.variables
        if key not in variables:
            variables[key] = self.flow.variable()
        return variables[key]

    def _load_constant(self, name: str) -> Value:
        if name in self.source.imported:
            raise RefusedError(NO_IMPORTS)
        if name not in self.source.constants:
            close = nearest(
                name, [*self.scope.assigned, *self.scope.fixed, *self.source.constants], cutoff=0.75
            )
            raise RefusedError(f"Did you mean {close}? Else assign it first" if close else "Assign it first")
        self.used.add(self.source.constants[name])
        return self.evaluate(self.source.constants[name].value)

    def _convert(self, value: Value, kind: Type, may_share: bool) -> Value:
        """Prepare a value for a place of this type."""
        if isinstance(kind, TupleType) and value.parts:
            return make_tuple(
                [self._convert(*pair, may_share) for pair in zip(value.parts, kind.items, strict=True)]
            )
        if not isinstance(kind, SequenceType) or not kind.is_text or value.type is Plain.UNKNOWN:
            return value
        # `+=` extends a string in place, so no two places may share one that grows.
        if value.type is Plain.CHARACTER:
            value = self.as_sequence(value)
        elif kind.has(Trait.GROWS) and not value.is_fresh and not may_share:
            value = self.copy(value)
        self.inference.widen(kind, value.type)
        return value


def _require_storable(value: Value) -> None:
    for each in value.parts or [value]:
        if each.type is Plain.ITERATOR:
            raise RefusedError("Loop over it where it is made, or keep it as list(…)")
        if each.type is Plain.NONE:
            raise wrong_type("a value", each.type)
        if each.parts:
            raise RefusedError("Keep a tuple flat, with no tuple inside it")
