"""Folding, other forms and printing all keep an expression's value, at every M and for all registers."""

import itertools
import math

import numpy as np
import pytest

from nram_bench.machine.gates import ADD, BUILT_IN_GATES, MIN, READ, SUB, WRITE
from nram_bench.programs.compile.steps.forms import forms
from nram_bench.programs.compile.steps.parser import Program
from nram_bench.programs.compile.text import parse
from nram_bench.programs.decompile.folding import Folder
from nram_bench.programs.graph import SELECT, Graph, dependencies
from nram_bench.programs.render.printing import break_line, write_expression, write_percent
from nram_bench.programs.work import Work

GATES = [gate for gate in BUILT_IN_GATES if gate not in (READ, WRITE)]


def values(node, modulus):
    """For every r1 and r2, and every r3 but 0."""
    registers = np.array([*itertools.product(range(modulus), range(modulus), range(1, modulus))]).T
    found = {}
    for each in dependencies([node]):
        arguments = [found[argument] for argument in each.arguments]
        if each.register is not None:
            found[each] = registers[each.register]
        elif each.conditions:  # A test of registers alone is parsed as the controller's.
            (terms,) = each.conditions
            passes = [np.all([(registers[r] == 0) == zero for r, zero in term], axis=0) for term in terms]
            found[each] = np.where(np.any(passes, axis=0), *arguments)
        elif each.gate == SELECT:
            assert np.max(arguments[0]) <= 1
            found[each] = np.where(*arguments)
        else:
            found[each] = each.gate.apply(arguments, modulus) if each.gate else each.number % modulus
    return np.broadcast_to(found[node], registers[0].shape).tolist()


def random_expressions(graph, seed):
    rng = np.random.RandomState(seed)
    for _ in range(40):
        nodes = [graph.register(0), graph.register(1), graph.register(2, is_nonzero=True)]
        nodes += map(graph.number, (0, 1, 2, -1))
        for _ in range(8):
            gate = GATES[rng.randint(len(GATES))]
            first, second, third = (nodes[index] for index in rng.randint(len(nodes), size=3))
            node = graph.gate(gate, *(first, second)[: gate.arity])
            if rng.rand() < 0.15:  # As the search chooses between two values.
                mask = graph.gate(SUB, graph.number(0), graph.truth(third))
                node = graph.gate(ADD, second, graph.gate(MIN, graph.gate(SUB, first, second), mask))
            nodes += [node] * 2
            yield node


@pytest.mark.parametrize("least", [2, 3, 5])
@pytest.mark.parametrize("seed", range(3))
def test_folding_keeps_the_value_at_every_modulus_from_the_least(seed, least):
    folder = Folder(Graph(), least, Work(math.inf))
    for node in random_expressions(folder.graph, 10 * seed + least):
        folded = folder.evaluator()(node)
        for modulus in (least, least + 1, 7):
            wanted = values(node, modulus)
            assert values(folded, modulus) == wanted, write_expression(node, {})
            assert np.array_equal(np.sign(values(folder.zero_alike(folded), modulus)), np.sign(wanted))


@pytest.mark.parametrize("seed", range(3))
def test_every_form_and_the_text_of_a_node_have_its_value(seed):
    folder = Folder(Graph(), 2, Work(math.inf))
    numbers = map(folder.graph.number, range(-9, 10))
    for node in {*map(folder.evaluator(), random_expressions(folder.graph, seed)), *numbers}:
        ((_, parsed),) = Program(parse(f"r4 = {write_expression(node, {})}")).circuits
        others = [folder.graph.gate(gate, *arguments) for gate, arguments in forms(node, folder.graph)]
        for other, modulus in itertools.product([*others, *parsed.roots], (2, 5)):
            assert values(other, modulus) == values(node, modulus), write_expression(node, {})


@pytest.mark.parametrize(
    ("text", "least", "folded"),
    [
        ("r2 + 2 - 1", 2, "r2 + 1"),
        ("inc(r1) - (r2 + 2)", 2, "r1 - r2 - 1"),
        ("1 - 2", 2, "-1"),
        ("2 + 1", 2, "3"),
        ("lt(r1 - r2, 1)", 2, "r1 == r2"),
        ("r1 + min(r2 - r1, 0 - lt(r1, r2))", 2, "r2 if r1 < r2 else r1"),
        ("lt(1, 2)", 3, "1"),
        ("lt(1, 2)", 2, "2 != 0"),  # 2 is 0 at M = 2.
        ("max(r1, r1 + 1)", 9, "max(r1, r1 + 1)"),  # The sum may wrap round.
    ],
)
def test_what_is_folded(text, least, folded):
    program = Program(parse(f"x = r1; r4 = {text}"))
    ((_, circuit),) = program.circuits
    assert (
        write_expression(Folder(program.graph, least, Work(math.inf)).evaluator()(*circuit.roots), {})
        == folded
    )


def test_a_long_condition_is_broken_between_its_terms_and_means_the_same():
    terms = [" and ".join(f"r{r} == 0" for r in range(start, start + n)) for start, n in ((1, 5), (6, 12))]
    lines = break_line("if ", " or ".join(terms), ": halt", 80)
    assert lines[1] == f"    {terms[0]}"
    assert max(map(len, lines)) <= 80
    ((_, circuit),) = Program(parse("\n".join(lines))).circuits
    assert [len(term) for term in circuit.halt] == [5, 12]


def test_a_rare_branch_is_not_rounded_away():
    assert [*map(write_percent, (1e-6, 0.004, 0.5, 0.9999, 1))] == ["<0.1%", "0.4%", "50%", ">99%", "100%"]
