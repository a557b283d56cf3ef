"""Write programs, one for each output, as the text of `def solve`."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from nram_bench import Array, Parameter, Signature
from nram_search.structured.engine import tokens as t
from nram_search.structured.engine.interpreter import TOO_HIGH, TOO_LOW
from nram_search.structured.notation import Program
from nram_search.structured.phrases import FUNCTIONS, SYMBOLS, Phrase, Phrases, literal
from nram_search.structured.tree import Node, build_tree, changes_to, mentions, read_before_set, walk

_INDENT = "    "
_LONGEST_UNNAMED = 20
_NAMES_BY_UPDATE = {t.ADD: "total", t.MUL: "product", t.MIN: "least", t.MAX: "greatest"}


class Part(NamedTuple):
    """The program for one output, with its literals and the misses that it has on the examples."""

    program: Program
    misses: Array
    literals: Sequence[Any] = ()


def write_function(signature: Signature, parts: Sequence[Part]) -> str:
    """Give Python that computes what the engine does, on examples with no other misses."""
    taken = {parameter.name for parameter in signature.inputs}
    lines = []
    results = []
    for output, part in zip(signature.outputs, parts, strict=True):
        writer = _Writer(signature, output, part, taken)
        lines += writer.write_body()
        result = writer.write_result()
        if len(parts) > 1 and not result.isidentifier():
            name = writer.new_name("result")
            lines.append(f"{name} = {result}")
            result = name
        results.append(result)
    lines.append(f"return {', '.join(results)}")
    return "\n".join([signature.header(), *_indented(lines)]) + "\n"


def _indented(lines: list[str]) -> list[str]:
    return [_INDENT + line for line in lines or ["pass"]]


class _Writer:
    def __init__(self, signature: Signature, output: Parameter, part: Part, taken: set[str]) -> None:
        self._signature = signature
        self._output = output
        self._taken = taken
        self._tree = build_tree(part.program)
        self._result = self._tree[-1].operands[0]
        self._phrases = Phrases(part.misses)
        self._skippable: set[int] = set()
        sequences = [(each.name, each.type == "str") for each in signature.inputs if each.is_sequence]
        sequences += [(literal(value), isinstance(value, str)) for value in part.literals]
        for number, (text, is_string) in enumerate(sequences, start=t.TABLES):
            self._phrases.lists[number] = text
            if is_string:
                self._phrases.strings.add(number)

    def new_name(self, *wishes: str) -> str:
        numbered = (f"{wishes[0]}{number}" for number in itertools.count(2))
        name = next(name for name in itertools.chain(wishes, numbered) if name not in self._taken)
        self._taken.add(name)
        return name

    def write_body(self) -> list[str]:
        lines = self._name_inputs() + self._name_literals() + self._name_tables()
        used = (node.argument for node in walk(self._tree) if node.kind in (t.VARIABLE, t.TARGET))
        own = [number for number in dict.fromkeys(used) if number < t.LOCALS]
        for number in own:
            self._phrases.variables[number] = self.new_name(self._describe_variable(number))
        body = self._write_block(self._tree[:-1])
        unset = read_before_set(self._tree, self._skippable, set())
        return lines + [f"{self._phrases.variables[number]} = 0" for number in own if number in unset] + body

    def write_result(self) -> str:
        if self._output.is_sequence:
            name = self._phrases.lists[self._result.argument]
            if (self._result.argument in self._phrases.strings) == (self._output.type == "str"):
                return name
            if self._output.type == "str":
                return f'"".join([chr(code) for code in {name}])'
            return f"[ord(character) for character in {name}]"
        value = self._phrases.value(self._result).text
        guards = self._phrases.guards([self._result])
        return f"{value} if {' and '.join(guards)} else 0" if guards else value

    def _name_inputs(self) -> list[str]:
        """Name the integer inputs. One is copied if another output, or its type, bars changing it."""
        lines = []
        scalars = [each for each in self._signature.inputs if not each.is_sequence]
        for number, parameter in enumerate(scalars, start=t.LOCALS):
            text = f"int({parameter.name})" if parameter.type == "bool" else parameter.name
            shared = len(self._signature.outputs) > 1 or parameter.type == "bool"
            if shared and mentions(self._tree, t.TARGET, number):
                name = self.new_name(parameter.name)
                lines.append(f"{name} = {text}")
                text = name
            self._phrases.variables[number] = text
        return lines

    def _name_literals(self) -> list[str]:
        """Name the literals that are too long to be written where they are used."""
        lines = []
        for number, text in self._phrases.lists.items():
            if (
                len(text) > _LONGEST_UNNAMED
                and not text.isidentifier()
                and mentions(self._tree, t.LIST, number)
            ):
                name = self._phrases.lists[number] = self.new_name("constants")
                lines.append(f"{name} = {text}")
        return lines

    def _name_tables(self) -> list[str]:
        lines = []
        used = (node.argument for node in walk(self._tree) if node.kind in (t.LIST, t.TABLE))
        for number in sorted({number for number in used if number < t.TABLES}):
            changes = {node.kind for node in changes_to(self._tree, t.TABLE, number)}
            returned = self._output.is_sequence and self._result.argument == number
            role = "stack" if t.POP in changes else "table" if t.STORE in changes else "items"
            name = self._phrases.lists[number] = self.new_name("result" if returned else role)
            # A loop over a string would not see what is added meanwhile.
            looped = any(
                node.kind == t.EACH and node.operands[0].argument == number for node in walk(self._tree)
            )
            if returned and self._output.type == "str" and changes <= {t.PUSH} and not looped:
                self._phrases.strings.add(number)
                lines.append(f'{name} = ""')
            else:
                lines.append(f"{name} = []")
        return lines

    def _describe_variable(self, number: int) -> str:
        if self._result.kind == t.VARIABLE and self._result.argument == number:
            return "result"
        changes = changes_to(self._tree, t.TARGET, number)
        updates = [node for node in changes if node.kind == t.SET and node.argument != t.REPLACE]
        if len({node.argument for node in updates}) != 1:
            return "value"
        steps = {(node.argument, node.operands[1].kind, node.operands[1].argument) for node in updates}
        return (
            "count"
            if steps == {(t.ADD, t.CONSTANT, 1)}
            else _NAMES_BY_UPDATE.get(updates[0].argument, "value")
        )

    def _write_block(self, statements: Sequence[Node]) -> list[str]:
        lines = []
        for statement in statements:
            guards = self._guard(statement)
            if statement.kind == t.IF:
                own = self._write_if(statement)
            else:
                own = self._write_loop(statement) if statement.kind > t.IF else self._write_action(statement)
            if guards:
                self._skippable.add(statement.position)
                own = [f"if {' and '.join(guards)}:", *_indented(own)]
            lines += own
        return lines

    def _guard(self, statement: Node) -> list[str]:
        phrases = self._phrases
        operands = statement.operands
        guards = phrases.guards(operands)
        missed = phrases.misses[2 * statement.position]
        missed_later = phrases.misses[2 * statement.position + 2]
        if statement.kind == t.SET:
            guards += phrases.divisor_guards(operands[1], missed)
        elif statement.kind == t.STORE and missed[TOO_LOW]:
            guards.append(f"{phrases.value(operands[1]).text} >= 0")
        elif statement.kind == t.STORE_FROM_END:
            guards += phrases.index_guards(operands[0], operands[1], missed_later, from_end=True)
        elif statement.kind == t.SWAP_ITEMS:
            guards += phrases.index_guards(operands[0], operands[1], missed, from_end=False)
            guards += phrases.index_guards(operands[0], operands[2], missed_later, from_end=False)
        elif statement.kind == t.POP and missed[TOO_LOW]:
            guards.append(f"len({phrases.lists[operands[0].argument]}) > 0")
        return list(dict.fromkeys(guards))

    def _write_if(self, statement: Node) -> list[str]:
        condition, then, otherwise = statement.operands
        while not otherwise.operands and _is_lone_if(then):
            inner, then, _ = then.operands[0].operands
            condition = Node(t.BOTH, 0, 0, (condition, inner))
        test = self._phrases.test(condition).text
        if not then.operands:
            test, then, otherwise = self._phrases.opposite(condition), otherwise, then
        lines = [f"if {test}:", *_indented(self._write_block(then.operands))]
        rest = self._write_block(otherwise.operands)
        if len(otherwise.operands) == 1 and rest[0].startswith("if "):
            return [*lines, f"el{rest[0]}", *rest[1:]]
        return [*lines, "else:", *_indented(rest)] if rest else lines

    def _write_action(self, statement: Node) -> list[str]:
        phrases = self._phrases
        if statement.kind == t.BREAK:
            return ["break"]
        first, second = statement.operands[:2]
        if statement.kind == t.SET:
            return [
                _update(phrases.variables[first.argument], statement.argument, phrases.value(second).text)
            ]
        if statement.kind == t.SWAP:
            return [_swap(phrases.variables[first.argument], phrases.variables[second.argument])]
        table = phrases.lists[first.argument]
        if statement.kind == t.PUSH:
            value = phrases.value(second).text
            if first.argument in phrases.strings:
                return [f"{table} += {phrases.character(second) or f'chr({value})'}"]
            return [f"{table}.append({value})"]
        if statement.kind == t.POP:
            kept = mentions(self._tree, t.VARIABLE, second.argument)
            kept = kept or len(changes_to(self._tree, t.TARGET, second.argument)) > 1
            return [f"{phrases.variables[second.argument]} = {table}.pop()" if kept else f"{table}.pop()"]
        return self._write_store(statement)

    def _write_store(self, statement: Node) -> list[str]:
        phrases = self._phrases
        source, *operands = statement.operands
        table = phrases.lists[source.argument]
        if statement.kind == t.STORE_FROM_END:
            cell = phrases.cell(source, operands[0], from_end=True)
            return [_update(cell, statement.argument, phrases.value(operands[1]).text)]
        pads = statement.kind == t.STORE and phrases.misses[2 * statement.position, TOO_HIGH]
        lines = []
        texts = []
        for operand in operands:
            text = phrases.value(operand).text
            # The engine works both operands out before it changes the table.
            if (pads or statement.kind == t.SWAP_ITEMS) and mentions([operand], t.LIST, source.argument):
                name = self.new_name("held")
                lines.append(f"{name} = {text}")
                text = name
            texts.append(text)
        if statement.kind == t.SWAP_ITEMS:
            return [*lines, _swap(f"{table}[{texts[0]}]", f"{table}[{texts[1]}]")]
        if pads:
            lines += [f"while len({table}) <= {texts[0]}:", f"{_INDENT}{table}.append(0)"]
        return [*lines, _update(f"{table}[{texts[0]}]", statement.argument, texts[1])]

    def _write_extension(self, statement: Node) -> str | None:
        """Write a loop that only appends another list's items as one statement, if it is such a loop."""
        source, *_, body = statement.operands
        if statement.kind != t.EACH or [each.kind for each in body.operands] != [t.PUSH]:
            return None
        table, value = body.operands[0].operands
        if (value.kind, value.argument) != (t.ITEM, body.argument) or table.argument == source.argument:
            return None
        phrases = self._phrases
        if (table.argument in phrases.strings) != (source.argument in phrases.strings):
            return None
        return f"{phrases.lists[table.argument]} += {phrases.lists[source.argument]}"

    def _write_loop(self, statement: Node) -> list[str]:
        if extension := self._write_extension(statement):
            return [extension]
        phrases = self._phrases
        *header, body = statement.operands
        loop = body.argument
        over_list = statement.kind in (t.EACH, t.EACH_BACKWARD)
        has_item = mentions([body], t.ITEM, loop)
        has_index = mentions([body], t.INDEX, loop) or (has_item and not over_list)
        index = phrases.indices[loop] = self.new_name("i", "j", "k") if has_index else "_"
        item = "_"
        phrases.items[loop] = Phrase(index)
        if over_list and has_item:
            item = self.new_name(*("cde" if header[0].argument in phrases.strings else "xyz"))
            phrases.items[loop] = phrases.item(header[0].argument, item)
        lines = self._write_block(body.operands)
        self._taken -= {index, item}

        if statement.kind == t.WHILE:
            opening = f"while {phrases.test(header[0]).text}:"
            if has_index:
                return [f"{index} = 0", opening, *_indented([*lines, f"{index} += 1"])]
            return [opening, *_indented(lines)]
        if not over_list:
            bounds = ", ".join(phrases.value(bound).text for bound in header).removeprefix("0, ")
            target, source = index, f"range({bounds})"
        else:
            name = phrases.lists[header[0].argument]
            if not has_index:
                target, source = item, name
            elif statement.kind == t.EACH and (has_item or mentions([body], t.TABLE, header[0].argument)):
                target, source = f"{index}, {item}", f"enumerate({name})"
            else:
                target, source = index, f"range(len({name}))"
                if has_item:
                    lines.insert(0, f"{item} = {name}[{index}]")
        if statement.kind in (t.EACH_BACKWARD, t.RANGE_BACKWARD):
            source = f"reversed({source})"
        return [f"for {target} in {source}:", *_indented(lines)]


def _is_lone_if(block: Node) -> bool:
    """Whether a block is one `if` without an `else`."""
    return [each.kind for each in block.operands] == [t.IF] and not block.operands[0].operands[2].operands


def _update(place: str, operator: int, value: str) -> str:
    if operator in FUNCTIONS:
        return f"{place} = {FUNCTIONS[operator]}({place}, {value})"
    return f"{place} {SYMBOLS.get(operator, '')}= {value}"


def _swap(first: str, second: str) -> str:
    return f"{first}, {second} = {second}, {first}"
