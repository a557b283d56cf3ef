import itertools
import math

from hypothesis import given, settings
from hypothesis import strategies as st

from nram_bench.programs.decompile.conditions import Patterns, group
from nram_bench.programs.work import Work


def choose(conditions, options, pattern):
    passed = [any(all(pattern[r] == zero for r, zero in term) for term in terms) for terms in conditions]
    return options[[*passed, True].index(True)]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dictionaries(st.tuples(*[st.booleans()] * 5), st.sampled_from("abcd"), min_size=1))
def test_conditions_select_the_right_option_and_have_nothing_to_spare(table):
    conditions, options = Patterns(list(table), Work(math.inf)).decide(group(table.values()), frozenset())

    def is_right(chain):
        return all(choose(chain, options, pattern) == option for pattern, option in table.items())

    assert is_right(conditions)
    for index, terms in enumerate(conditions):
        for term in terms:
            others = [other for other in terms if other != term]
            shorter = [[*others, fewer] for fewer in itertools.combinations(term, len(term) - 1)]
            for changed in (others, *shorter):
                assert not is_right([*conditions[:index], changed, *conditions[index + 1 :]])


def test_a_register_that_is_needed_anyway_is_preferred():
    patterns = Patterns([(True, True), (False, False)], Work(math.inf))
    for register in (0, 1):
        assert patterns.cover(0b01, 0b10, frozenset({register})) == (((register, True),),)
