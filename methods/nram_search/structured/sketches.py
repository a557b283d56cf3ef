"""Sketches: outlines of whole programs with state, a stack or a table, whose holes are filled at random.

A stack or a table is of no use until several statements agree, so a climb deletes it long before it pays.
Here many thousands of complete programs are drawn, and a climb starts from the best.
"""

from nram_search.structured.notation import Productions

# Sketches name their variables: v0 may be the result, v1 and v2 are for work, and list0 is the table.
OUTLINES: Productions = {
    "<state>": {
        "<outer> if <check> { <set> } { <set> } <maybe_emit> } <result>": 3,
        "<outer> if <check> { <emit> <set> } { } <set> } <maybe_emit> <result>": 1,
        "<outer> <maybe_set> <maybe_set> <maybe_emit> } <result>": 1,
        "<outer> = &v1 <first> <inner> <maybe_set> } <maybe_emit> } <result>": 2,
        "<outer> <maybe_emit> } <outer> <maybe_emit> } <result>": 1,
    },
    "<stack>": {
        "<outer> if <check> { <push> } { <pop> } } <table_result>": 3,
        "<outer> if <check> { <pop> } { <push> } } <table_result>": 3,
        "<outer> while <check> loop{ <pop> } <push> } <table_result>": 1,
    },
    "<growing_table>": {
        "<seed> <outer> = &v1 <first> <inner> <gather> } <record> } <table_result>": 4,
        "<seed> <seed> <outer> push &list0 <recurrence> } <table_result>": 1,
    },
    "<swept_table>": {
        "<fill> <outer> <inner> <maybe_write> } } <table_result>": 4,
        "<fill> <outer> <maybe_write> } <table_result>": 1,
        "<fill> <outer> = &v1 <first> <inner> = &v2 <cell> <maybe_write> <carry> } } <table_result>": 2,
    },
    "<open_loop>": {
        "= &v1 <whole> while <goes_on> loop{ <maybe_emit> <shrink> } <result>": 2,
        "= &v1 <input> while <goes_on> loop{ = &v2 mod v1 <divisor> <maybe_emit> <shrink> } <result>": 2,
        "= &v1 <whole> <outer> while <check> loop{ <emit> <shrink> } } <result>": 1,
        "= &v1 <whole> while <goes_on> loop{ <shrink> <maybe_emit> } <result>": 1,
        "= &v1 <whole> while <goes_on> loop{ if <check> { <shrink> <emit> } { <set> } } <result>": 1,
    },
}

_PARTS: Productions = {
    "<outer>": {"<over> loop{": 1},
    "<inner>": {
        "<over> loop{": 4,
        "each list0 loop{": 1,
        "each_backward list0 loop{": 0.5,
        "range 0 index loop{": 0.5,
    },
    "<over>": {
        "each <input_list>": 6,
        "each_backward <input_list>": 0.5,
        "range 0 <input>": 3,
        "range <position> add <input> 1": 1.5,
    },
    "<either_way>": {"each": 1, "each_backward": 1},
    "<whole>": {"<input>": 2, "length <input_list>": 1},
    "<goes_on>": {"less 0 v1": 3, "less 1 v1": 2, "<check>": 1},
    "<shrink>": {"//= &v1 <divisor>": 4, "-= &v1 <operand>": 1, "<update> &v1 <amount>": 1},
    "<divisor>": {"2": 4, "10": 2, "<operand>": 2},
    # Values and tests. There are fewer kinds than a climb has, so that a right draw is likelier.
    "<known>": {
        "item": 7,
        "index": 2,
        "v1": 2.5,
        "v0": 1,
        "<input>": 1.5,
        "at <input_list> <place>": 1.5,
        "<cell>": 2.5,
    },
    "<operand>": {"<known>": 2, "<constant>": 1},
    "<cell>": {"at list0 <place>": 4, "from_end list0 1": 2, "from_end list0 <place>": 1.2},
    "<recent>": {"from_end list0 1": 3, "from_end list0 2": 3, "from_end list0 3": 1, "<operand>": 2},
    "<recurrence>": {
        "<operator> <recent> <recent>": 3,
        "<operator> <recent> <recurrence>": 1.5,
        "mod <recurrence> <input>": 1,
    },
    "<place>": {
        "index": 6,
        "item": 3.5,
        "v1": 0.7,
        "v0": 0.3,
        "at <input_list> index": 1.5,
        "add index 1": 0.8,
        "sub index 1": 0.5,
        "add <known> <known>": 0.7,
        "sub <known> <known>": 0.5,
    },
    "<amount>": {
        "<known>": 6,
        "add <known> 1": 2,
        "0": 0.7,
        "1": 1,
        "<operator> <known> <known>": 2,
        "<operator> <known> <constant>": 0.7,
    },
    "<check>": {
        "<comparison> <known> <known>": 6,
        "<comparison> <known> <constant>": 2,
        "less <constant> <known>": 1,
        "<comparison> <cell> 0": 0.4,
        "at_most 0 <cell>": 0.2,
        "<comparison> <operator> <known> <operand> <operand>": 2.5,
        "<equality> mod <known> <divisor> 0": 0.7,
    },
    # Statements.
    "<first>": {"0": 3, "1": 1.2, "<known>": 2, "<constant>": 0.5},
    "<set>": {"+= <local> 1": 2, "= <local> <first>": 2, "<update> <local> <amount>": 4},
    "<local>": {"&v0": 1, "&v1": 1.5},
    "<maybe_set>": {"<set>": 1, "if <check> { <set> } { }": 2},
    "<maybe_emit>": {"<emit>": 1, "if <check> { <emit> } { }": 1},
    "<push>": {"push &list0 item": 3, "push &list0 <amount>": 1},
    "<pop>": {"pop &list0 &v1": 2, "pop &list0 &v1 <use>": 2, "pop &list0 &v1 if <check> { <use> } { }": 1},
    "<use>": {"<set>": 1, "<store_from_end> &list0 1 v1": 1, "<store_from_end> &list0 1 <amount>": 0.5},
    "<seed>": {"": 2, "push &list0 0": 1.5, "push &list0 1": 1},
    "<combine>": {"min=": 1, "max=": 1, "+=": 1},
    "<gathered>": {"<cell>": 3, "add <cell> 1": 1, "add <cell> <known>": 1, "<amount>": 2},
    "<gather>": {"<combine> &v1 <gathered>": 1, "if <check> { <combine> &v1 <gathered> } { }": 1},
    "<record>": {"push &list0 v1": 2, "push &list0 add v1 1": 2, "push &list0 <amount>": 1, "<write>": 2},
    "<fill>": {
        "<over> loop{ push &list0 <filler> }": 4,
        "<seed> <over> loop{ push &list0 <filler> }": 1,
        "<over> loop{ push &list0 <filler> } []= &list0 0 <constant>": 1,
        "<seed>": 2,
    },
    "<filler>": {"0": 2, "item": 2, "<constant>": 1.5},
    "<write>": {
        "<store> &list0 <place> <amount>": 6,
        "<store> &list0 <place> <gathered>": 3,
        "swap_items &list0 <place> <place>": 1,
    },
    "<maybe_write>": {"<write>": 1, "if <check> { <write> } { }": 1},
    "<sweep>": {"<outer> <maybe_write> }": 2, "<outer> <inner> <maybe_write> } }": 1},
    "<carry>": {"= &v1 v2": 1, "<combine> &v1 v2": 1},
}

# What is worth reading and testing differs among the outlines. A climb's moves use these parts too.
CLIMB = "<sweep>"
_NESTED = {"<comparison> item item": 3}
_LEANINGS: dict[str, Productions] = {
    "<state>": {"<known>": {"at <input_list> sub index 1": 2, "v0": 2, "v1": 4, "<cell>": 0.7}},
    "<stack>": {
        "<known>": {
            "from_end list0 1": 4,
            "<cell>": 0.7,
            "index": 0.7,
            "v0": 0.4,
            "at <input_list> <place>": 0.4,
        }
    },
    "<growing_table>": {"<known>": {"v0": 0, "v1": 1}, "<check>": _NESTED},
    "<swept_table>": {"<known>": {"v0": 0, "v1": 1, "v2": 0.5, "<cell>": 4}, "<check>": _NESTED},
    "<open_loop>": {"<known>": {"item": 3, "index": 0, "v1": 7, "v2": 3, "v0": 2, "<cell>": 0.3}},
    CLIMB: {
        "<known>": {
            "v0": 0,
            "v1": 0,
            "variable": 2,
            "<cell>": 0,
            "at table <place>": 5,
            "from_end table 1": 1,
        },
        "<place>": {"v0": 0, "v1": 0, "variable": 1, "at <input_list> index": 4, "index": 4, "item": 5},
        "<cell>": {
            "at list0 <place>": 0,
            "from_end list0 1": 0,
            "from_end list0 <place>": 0,
            "at table <place>": 1,
        },
    },
}

_SCALAR_EMIT = {
    "<emit>": {
        "+= &v0 1": 1,
        "<combine> &v0 v1": 1,
        "<update> &v0 <amount>": 3,
        "= &v0 add mul v0 <divisor> <known>": 0.5,
        "= &v0 mod <operator> v0 <operand> <known>": 0.5,
    }
}
_ENDINGS: dict[str, Productions] = {
    "int": {
        **_SCALAR_EMIT,
        "<result>": {"return v0": 1},
        "<table_result>": {
            "return from_end list0 1": 3,
            "return length list0": 1,
            "return at list0 <input>": 1,
            "return v0": 0.7,
            "each list0 loop{ <combine> &v3 item } return v3": 2.5,
        },
    },
    "bool": {
        **_SCALAR_EMIT,
        "<result>": {"return truth <equality> v0 0": 1},
        "<table_result>": {
            "return truth <equality> length list0 0": 2,
            "return truth <equality> from_end list0 1 0": 1,
            "<result>": 1,
        },
    },
}
_LIST_ENDINGS: Productions = {
    "<emit>": {"push &list0 <amount>": 1},
    # Only a list can be gone over again, so the move that needs this is left out for other answers.
    "<pass_on>": {
        "push &new_table item": 3,
        "push &new_table <value>": 1,
        "if <test> { push &new_table item } { }": 2,
    },
    "<result>": {"return &list0": 1},
    "<table_result>": {"return &list0": 1},
}


def weigh_outline(outline: str, has_lists: bool) -> float:
    """Say how often to draw an outline. On integers alone a stack is seldom of use, and a `while` often."""
    weights = {"<open_loop>": 0.5} if has_lists else {"<stack>": 0.2, "<state>": 1.5, "<open_loop>": 2.5}
    return weights.get(outline, 1)


def sketch_productions(outline: str, output_type: str) -> Productions:
    """Give the nonterminals that an outline, or a CLIMB, needs beyond those of `productions.py`."""
    leanings = {name: {**_PARTS[name], **weights} for name, weights in _LEANINGS[outline].items()}
    return {**OUTLINES, **_PARTS, **leanings, **_ENDINGS.get(output_type, _LIST_ENDINGS)}
