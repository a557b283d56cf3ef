"""The compiler's types and values. Types are inferred by translating the function until none changes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from nram_bench.programs.compile.code.flow import Operand, RefusedError


class Plain(Enum):
    """The types without parts. Each one's value is its name in a message."""

    UNKNOWN = "a value that is never set"
    INT = "an integer"
    BOOL = "a truth value"
    INT_OR_BOOL = "a number"
    CHARACTER = "a string"  # Of length 1, held as its code point.
    NONE = "a call that returns nothing"
    ITERATOR = "a range or other iterator"
    MEMORY = "the memory"
    MEMORY_SIZE = "len(memory)"


NUMBERS = (Plain.INT, Plain.BOOL, Plain.INT_OR_BOOL)


@dataclass(eq=False)
class Storage:
    """What is known of a family of lists or strings: all those that one name or cell may ever hold."""

    item: "Type" = Plain.UNKNOWN
    traits: set["Trait"] = field(default_factory=set)
    merged_into: "Storage | None" = None

    @property
    def family(self) -> "Storage":
        """The storage that speaks for all that were merged with this one."""
        storage = self
        while storage.merged_into:
            storage = storage.merged_into
        return storage


class Trait(Enum):
    """What happens to some list of a family."""

    CHANGES = "an item is set, added or removed"
    GROWS = "an item is added"
    CRAMPED = "it is made without room to grow"


@dataclass(frozen=True)
class SequenceType:
    """A list or a string."""

    storage: Storage
    is_text: bool = False

    @property
    def item(self) -> "Type":
        return Plain.CHARACTER if self.is_text else self.storage.family.item

    def has(self, trait: Trait) -> bool:
        return trait in self.storage.family.traits


@dataclass(frozen=True)
class TupleType:
    """A tuple, whose length is fixed."""

    items: tuple["Type", ...]


Type = Plain | SequenceType | TupleType


class Cursor(NamedTuple):
    """An iterator that gives its items on request."""

    has_more: Callable[[], Operand]
    take: Callable[[], "Value"]
    reverse: Callable[[], "Cursor"] | None = None


class Generator(NamedTuple):
    """An iterator that runs its own loops, and builds the given body inside them."""

    for_each: Callable[[Callable[["Value"], None]], None]


class Value(NamedTuple):
    """An expression's result. No later assignment changes its word."""

    type: Type
    word: Operand = 0  # A number, a code point, or a pointer to a list's header.
    parts: tuple["Value", ...] = ()  # A tuple's items.
    iterator: Cursor | Generator | None = None
    is_fresh: bool = False  # It is a list or a string that nothing else holds.
    wraps: Operand = 0  # On a raw memory: 1 if the last sum reached M, and −1 if it fell below 0.


UNKNOWN = Value(Plain.UNKNOWN)
NONE = Value(Plain.NONE)


class NotYetKnownError(RefusedError):
    """A type is missing, which a later pass may know."""


def make_tuple(parts: list[Value]) -> Value:
    return Value(TupleType(tuple(part.type for part in parts)), parts=tuple(parts))


def is_text(kind: Type) -> bool:
    return kind is Plain.CHARACTER or (isinstance(kind, SequenceType) and kind.is_text)


def is_list(kind: Type) -> bool:
    return isinstance(kind, SequenceType) and not kind.is_text


def describe(kind: Type) -> str:
    """Name a type in a message."""
    if isinstance(kind, SequenceType):
        return "a string" if kind.is_text else "a list"
    if isinstance(kind, TupleType):
        return f"a tuple of {len(kind.items)}"
    return kind.value


def wrong_type(wanted: str, kind: Type) -> RefusedError:
    """Make the error for a value that is not of the wanted type."""
    if kind is Plain.UNKNOWN:
        return NotYetKnownError("Give it a value first")
    if kind is Plain.MEMORY_SIZE:
        return RefusedError(
            "Arithmetic on a raw memory is modulo M, where len(memory) is 0. "
            "Use it as in `for i in range(len(memory))` or `len(memory) - 1`"
        )
    return RefusedError(f"Use {wanted} here, not {describe(kind)}")


def number(value: Value) -> Operand:
    """The word of a value that must be a number."""
    if value.type not in NUMBERS:
        raise wrong_type("an integer", value.type)
    return value.word


class Inference:
    """Widens types, and notes whether anything has been learned since `changed` was cleared."""

    def __init__(self) -> None:
        self.changed = False
        self.storages: list[Storage] = []

    def new_storage(self) -> Storage:
        self.storages.append(Storage())
        return self.storages[-1]

    def add_trait(self, storage: Storage, trait: Trait) -> None:
        traits = storage.family.traits
        if trait not in traits:
            traits.add(trait)
            self.changed = True

    def add_item(self, storage: Storage, kind: Type) -> Type:
        """Let a family hold items of this type too, and return its item type."""
        joined = self.widen(storage.family.item, kind)
        storage.family.item = joined
        return joined

    def widen(self, known: Type, seen: Type) -> Type:
        """The narrowest type that covers both."""
        joined = self._join(known, seen)
        if joined != known:
            self.changed = True
        return joined

    def _join(self, known: Type, seen: Type) -> Type:
        if seen is Plain.UNKNOWN or seen == known:
            return known
        if known is Plain.UNKNOWN:
            return seen
        if known in NUMBERS and seen in NUMBERS:
            return Plain.INT_OR_BOOL
        if is_text(known) and is_text(seen) and Plain.CHARACTER in (known, seen):
            return seen if known is Plain.CHARACTER else known
        match known, seen:
            case SequenceType() as first, SequenceType() as second if first.is_text == second.is_text:
                self._merge(first.storage.family, second.storage.family)
                return first
            case TupleType(firsts), TupleType(seconds) if len(firsts) == len(seconds):
                return TupleType(tuple(map(self._join, firsts, seconds)))
        raise RefusedError(
            f"It mixes {describe(known)} with {describe(seen)}. Keep each name, list and result to one type"
        )

    def _merge(self, kept: Storage, other: Storage) -> None:
        if kept is other:
            return
        other.merged_into = kept  # First, so that a list that holds itself ends the recursion.
        try:
            self.add_item(kept, other.item)
        except RefusedError:
            other.merged_into = None
            raise
        kept.family.traits |= other.traits
        self.changed = True
