"""The moves of a climb, in the notation of `notation.py`."""

from nram_search.structured.engine import tokens as t
from nram_search.structured.engine.mutation import GAP, GAP_AFTER_CUT, RUN
from nram_search.structured.notation import (
    ACTIONS,
    COMPARISONS,
    GAPS,
    LOOPS,
    OPERATORS,
    STATEMENTS,
    TESTS,
    VALUES,
    Move,
    kinds,
)

# These keep a program's statements where they are.
ADJUSTING = (
    Move("replace a value by a leaf", 8, VALUES, "<leaf>"),
    Move("replace a value", 5, VALUES, "<value>"),
    Move("reuse a value", 1, VALUES, "ANY_VALUE"),
    Move("combine a value with a leaf", 5, VALUES, "<operator> OLD <leaf>"),
    Move("combine a leaf with a value", 1.5, VALUES, "<operator> <leaf> OLD"),
    Move("combine two values", 1.5, VALUES, "<operator> OLD <value>"),
    Move("scale and shift a value", 0.7, VALUES, "add mul OLD <constant> <constant>"),
    Move("take a magnitude", 0.3, VALUES, "abs OLD"),
    Move("look a value up", 0.8, VALUES, "at <list> OLD"),
    Move("keep part of a value", 3, OPERATORS | kinds(t.AT, t.FROM_END, t.ABS), "ITS_VALUE"),
    Move("change an operator", 1.5, OPERATORS, "<operator> OPERANDS"),
    Move("nudge a constant", 2, kinds(t.CONSTANT), "NUDGED"),
    Move("replace a constant", 2, kinds(t.CONSTANT), "<constant>"),
    Move("replace a test", 5, TESTS, "<test>"),
    Move("change a comparison", 1.5, COMPARISONS, "<comparison> OPERANDS"),
    Move("replace a test by a plain one", 2, TESTS, "<check>"),
    Move("replace a value by a plain one", 2, VALUES, "<amount>"),
    Move("narrow a test", 1.5, TESTS, "both OLD <test>"),
    Move("widen a test", 1.5, TESTS, "either OLD <test>"),
    Move("keep part of a test", 0.7, kinds(t.BOTH, t.EITHER), "ITS_TEST"),
    Move("read another list", 1, kinds(t.LIST), "<list>"),
    Move("change another variable", 0.7, kinds(t.TARGET), "&variable"),
    Move("change another table", 0.3, kinds(t.TABLE), "&table"),
    Move("change an update", 1.5, kinds(t.SET), "<update> OPERANDS"),
    Move("change a store", 0.7, kinds(t.STORE, t.STORE_FROM_END), "<store> OPERANDS"),
    Move("store from the end", 0.4, kinds(t.STORE, t.STORE_FROM_END), "<store_from_end> OPERANDS"),
    Move("replace an action", 2.5, ACTIONS, "<action>"),
    Move("change what a loop runs over", 2, LOOPS, "<loop> ITS_BLOCK"),
    Move("loop while a test holds", 0.4, LOOPS, "while <test> ITS_BLOCK"),
)

SHRINKING = (
    Move("delete a statement", 6, STATEMENTS, ""),
    Move("delete statements", 1, STATEMENTS, "", RUN),
    Move("unwrap a block", 2.5, LOOPS | kinds(t.IF), "BODY"),
    Move("move a statement", 2.5, GAPS, "MOVED", GAP_AFTER_CUT),
)

BRANCHING = (
    Move(
        "use another value under a test",
        1.5,
        VALUES,
        "if <test> { BEFORE <value> AFTER } { BEFORE OLD AFTER }",
    ),
    Move(
        "use another operator under a test",
        0.4,
        OPERATORS,
        "if <test> { BEFORE <operator> OPERANDS AFTER } { BEFORE OLD AFTER }",
    ),
    Move("update otherwise under a test", 0.6, kinds(t.SET), "if <test> { <update> OPERANDS } { OLD }"),
    Move("store otherwise under a test", 0.3, kinds(t.STORE), "if <test> { <store> OPERANDS } { OLD }"),
    Move(
        "change an end otherwise under a test",
        0.4,
        kinds(t.STORE_FROM_END),
        "if <test> { <store_from_end> OPERANDS } { OLD }",
    ),
    Move("test a value that is used", 1, ACTIONS, "if <comparison> ITS_VALUE <position> { OLD } { }"),
    Move("test a cell first", 1.5, kinds(t.STORE), "if <comparison> at table ITS_VALUE <limit> { OLD } { }"),
    Move("put under a plain test", 2, STATEMENTS, "if <check> { OLD } { }"),
    Move("insert a statement", 9, GAPS, "<statement>", GAP),
    Move("put under a test", 4, STATEMENTS, "if <test> { OLD } { }", RUN),
    Move("add an alternative", 2.5, STATEMENTS, "if <test> { <action> } { OLD }", RUN),
)

GROWING = (
    Move("insert a sweep over the table", 3, kinds(t.RETURN), "<sweep>", GAP),
    Move(
        "go over the result again",
        1.5,
        kinds(t.RETURN),
        "<either_way> table loop{ <pass_on> } return &new_table",
    ),
    Move(
        "rework what was stored",
        0.5,
        kinds(t.STORE),
        "OLD = &new ITS_VALUE []= &table new <operator> at same_list new <leaf>",
    ),
    Move("copy a statement", 1.5, GAPS, "ANY_STATEMENT", GAP),
    Move("replace a statement", 1.5, STATEMENTS, "<statement>"),
    Move(
        "vary a value under a test",
        2,
        VALUES,
        "= &new OLD if <test> { <update> &new <value> } { } BEFORE new AFTER",
    ),
    Move("put in a loop", 2, STATEMENTS, "<loop> loop{ OLD }", RUN),
    Move("repeat while a test holds", 0.6, STATEMENTS, "while <test> loop{ OLD }", RUN),
    Move("make a test a loop", 0.3, kinds(t.IF), "while ITS_TEST loop{ BODY }"),
    Move("name a value", 0.5, VALUES, "= &new OLD BEFORE new AFTER"),
    Move("replace a value by a reduction", 3, VALUES, "<reduction> BEFORE new AFTER"),
    Move("combine a value with a reduction", 1.5, VALUES, "<reduction> BEFORE <operator> OLD new AFTER"),
    Move("reduce in an earlier pass", 1, VALUES, "<reduction> OUTER new"),
    Move("replace a test by a reduction", 1.5, TESTS, "<reduction> BEFORE <verdict> AFTER"),
    Move("put under a test of a reduction", 3, STATEMENTS, "<reduction> if <verdict> { OLD } { }", RUN),
    Move("act on a reduction", 1, GAPS, "<reduction> if <verdict> { <action> } { }", GAP),
    Move("accumulate a value", 1.5, VALUES, "= &new <start> OUTER <update> &new OLD BEFORE new AFTER"),
    Move(
        "carry a value to the next turn",
        1.5,
        VALUES,
        "= &new <start> OUTER BEFORE new AFTER <update> &new <value>",
    ),
    Move(
        "keep a record",
        1,
        STATEMENTS,
        "= &new <start> OUTER if <comparison> new <term> { = &new ANY_VALUE OLD } { }",
        RUN,
    ),
    Move("look up in a new table", 1.2, VALUES, "<filling> OUTER at new_table <term>"),
    Move("read a new table", 1.2, kinds(t.LIST), "<filling> OUTER new_table"),
    Move("repeat by a new table", 0.4, STATEMENTS, "<filling> OUTER range 0 at new_table <term> loop{ OLD }"),
    Move(
        "record values in a table", 0.6, VALUES, "BEFORE at new_table <address> AFTER push &new_table <value>"
    ),
    Move(
        "wear a value down",
        1,
        VALUES,
        "= &new <term> while less <position> new loop{ BEFORE <worn> AFTER <descent> }",
    ),
    Move(
        "act while wearing a value down",
        1,
        GAPS,
        "= &new <term> while less <position> new loop{ <update> &variable <worn> <descent> }",
        GAP,
    ),
)

# With these, the moves that make a right program simpler get most of the draws.
TIDYING = (
    *(move._replace(weight=5 * move.weight) for move in SHRINKING),
    Move("reuse a value", 25, VALUES, "ANY_VALUE"),
    Move("keep part of a value", 12, OPERATORS | kinds(t.AT, t.FROM_END, t.ABS), "ITS_VALUE"),
    Move("replace a value by a leaf", 20, VALUES, "<leaf>"),
    Move("keep part of a test", 3, kinds(t.BOTH, t.EITHER), "ITS_TEST"),
    Move("change another variable", 4, kinds(t.TARGET), "&variable"),
    Move("append instead of storing", 4, kinds(t.STORE), "push &table <operator> ITS_VALUE <position>"),
    Move("replace a statement by an action", 10, STATEMENTS, "<action>", RUN),
)

EVERY_MOVE = ADJUSTING + SHRINKING + BRANCHING + GROWING
