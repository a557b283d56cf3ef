import numpy as np
import pytest

from nram_bench import Example, Parameter, Signature
from nram_search.structured import moves
from nram_search.structured.climber import Climber
from nram_search.structured.notation import build_grammar, parse
from nram_search.structured.pool import Case, Pool
from nram_search.structured.productions import PRODUCTIONS
from nram_search.structured.sketches import CLIMB, sketch_productions
from nram_search.structured.vocabulary import Vocabulary
from nram_search.structured.writing import Part, write_function

TYPES = {int: "int", bool: "bool", str: "str", list: "list[int]"}


class Bench:
    """The engine on some examples of one output."""

    def __init__(self, inputs, answers, step_limit=2000):
        self.rng = np.random.RandomState(0)
        names = zip("abcd", inputs[0], strict=False)
        self.signature = Signature(
            tuple(Parameter(name, TYPES[type(value)]) for name, value in names),
            (Parameter("answer", TYPES[type(answers[0])]),),
        )
        self.examples = [Example(each, (answer,)) for each, answer in zip(inputs, answers, strict=True)]
        self.vocabulary = Vocabulary(self.signature, self.examples, 0, self.rng)
        cases = [Case(example, 1, step_limit) for example in self.examples]
        self.pool = Pool(self.signature, cases, 0, self.vocabulary.literals)
        self.grammar = build_grammar(
            moves.EVERY_MOVE,
            {
                **PRODUCTIONS,
                **sketch_productions(CLIMB, self.signature.outputs[0].type),
                **self.vocabulary.productions,
            },
        )
        self.climber = Climber(self.rng)

    def try_out(self, program):
        return self.climber.try_out(
            parse(program) if isinstance(program, str) else program, self.grammar, self.pool
        )

    def write(self, trial):
        return write_function(self.signature, [Part(trial.program, trial.misses, self.vocabulary.literals)])


@pytest.fixture
def bench():
    return Bench
