"""What new code is drawn from: values, tests, loops and statements, each with a weight.

`vocabulary.py` adds what depends on the task: <input>, <input_list>, <literal>, <mined> and <seen>.
"""

from nram_search.structured.notation import Productions

_VALUES = {
    "<constant>": {"0": 5, "1": 6, "2": 3, "-1": 1.5, "<small>": 3, "<mined>": 3, "<seen>": 1.5},
    "<small>": {"2": 3, "3": 4, "4": 2, "5": 2, "6": 1, "7": 1, "8": 1, "9": 1, "10": 3, "100": 0.5},
    "<position>": {"0": 4, "1": 3, "2": 2, "3": 1, "4": 0.7, "<small>": 1},
    "<list>": {"<input_list>": 3, "table": 2, "<literal>": 0.5},
    # A term is not constant, and a leaf is a term or a constant.
    "<term>": {
        "item": 9,
        "index": 3,
        "variable": 5,
        "<input>": 4,
        "length <list>": 1.5,
        "<element>": 4,
    },
    "<element>": {
        "at <list> index": 4,
        "at <list> item": 1.5,
        "at <list> variable": 1,
        "at <list> <input>": 1,
        "at <list> <position>": 1.5,
        "at <list> sub index 1": 1,
        "at <list> add index 1": 1,
        "at <list> <offset>": 1,
        "at table <address>": 2.5,
        "from_end <list> 1": 2,
        "from_end <list> 2": 0.4,
        "from_end <list> add index 1": 0.6,
        "from_end <list> <term>": 0.4,
    },
    "<counter>": {"index": 6, "item": 2, "variable": 2, "<input>": 1},
    "<offset>": {"add <counter> <counter>": 1, "sub <counter> <counter>": 1},
    "<leaf>": {"<term>": 3, "<constant>": 1},
    "<operator>": {"add": 4, "sub": 4, "mul": 3, "div": 1.2, "mod": 1.5, "min": 1, "max": 1},
    "<value>": {
        "<term>": 10,
        "<constant>": 2.5,
        "<operator> <term> <leaf>": 5,
        "add <term> 1": 0.8,
        "sub <constant> <term>": 0.4,
        "<part> <term> <base>": 0.8,
        "abs <term>": 0.2,
        "abs sub <term> <leaf>": 0.2,
        "<operator> <value> <value>": 0.7,
        "at <list> <value>": 0.3,
        "ANY_VALUE": 1,
    },
    "<part>": {"div": 1, "mod": 1},
    "<base>": {"2": 4, "10": 3, "3": 1, "<leaf>": 2},
}

_TESTS = {
    "<comparison>": {"less": 3, "at_most": 2, "equal": 3, "unequal": 1.5},
    "<equality>": {"equal": 3, "unequal": 2},
    "<test>": {
        "<comparison> <term> <term>": 8,
        "<comparison> <term> <constant>": 4,
        "less <constant> <term>": 1.5,
        "<comparison> <value> <value>": 2,
        "<equality> mod <term> 2 0": 1,
        "<equality> mod <term> <leaf> 0": 1,
        "both <test> <test>": 0.4,
        "either <test> <test>": 0.2,
        "ANY_TEST": 0.3,
    },
    "<verdict>": {
        "<equality> new 0": 4,
        "<comparison> new <leaf>": 4,
        "less <leaf> new": 1,
        "at_most <leaf> new": 1,
    },
}

_STATEMENTS = {
    "<loop>": {
        "each <list>": 12,
        "each_backward <list>": 1.5,
        "range 0 <bound>": 3,
        "range 0 index": 1.5,
        "range add index 1 length <list>": 1,
        "range <position> <bound>": 1,
        "range <position> add <bound> 1": 0.7,
        "range 1 add <input> 1": 1.5,
        "range 1 add item 1": 0.2,
        "range <leaf> <value>": 0.7,
        "range_backward <position> <bound>": 0.4,
    },
    "<bound>": {"<input>": 4, "length <list>": 2, "<term>": 3, "<constant>": 1},
    "<update>": {"=": 5, "+=": 5, "-=": 1.5, "*=": 1, "min=": 1.2, "max=": 1.5, "//=": 0.4, "%=": 0.4},
    "<store>": {"[]=": 5, "[]+=": 3, "[]-=": 0.4, "[]*=": 0.3, "[]min=": 1, "[]max=": 1},
    "<store_from_end>": {"[-]=": 3, "[-]+=": 4, "[-]-=": 1.5, "[-]*=": 0.5, "[-]min=": 0.5, "[-]max=": 0.5},
    "<address>": {
        "<counter>": 5,
        "<position>": 1.5,
        "<offset>": 1.5,
        "add index 1": 0.6,
        "at <input_list> index": 1.5,
        "<value>": 2,
    },
    "<action>": {
        "<update> &variable <value>": 8,
        "+= &variable 1": 1.5,
        "<update> <input_target> <value>": 0.7,
        "push &table <value>": 6,
        "<store> &table <address> <value>": 3,
        "<store> &table <address> at same_list <address>": 0.7,
        "<store> &table <address> <operator> at table <address> <leaf>": 0.7,
        "<store_from_end> &table 1 <leaf>": 1,
        "pop &table &new": 0.6,
        "pop &table &variable": 0.3,
        "swap_items &table <address> <address>": 0.6,
        "swap &variable &variable": 0.3,
        "break": 0.5,
    },
    "<statement>": {
        "<action>": 10,
        "if <test> { <action> } { }": 4,
        "if <test> { <action> } { <action> }": 1,
        "if <test> { <action> break } { }": 0.5,
        "<extension>": 0.7,
        "if <test> { <extension> } { }": 0.7,
        "<loop> loop{ <action> }": 3,
        "<loop> loop{ if <test> { <action> } { } }": 2,
        "<loop> loop{ <loop> loop{ <action> } }": 0.7,
        "<loop> loop{ <loop> loop{ if <test> { <action> } { } } }": 0.7,
        "while <test> loop{ <action> }": 0.3,
    },
    "<extension>": {"each <list> loop{ push &table item }": 1, "each <literal> loop{ push &table item }": 3},
    # These leave their result in the new variable.
    "<reduction>": {
        "= &new 0 <loop> loop{ += &new <value> }": 2,
        "= &new 0 <loop> loop{ if <test> { += &new 1 } { } }": 5,
        "= &new 0 <loop> loop{ if <test> { += &new <value> } { } }": 1,
        "= &new <start> <loop> loop{ <extreme> &new <value> }": 2,
        "= &new at <list> 0 each same_list loop{ <extreme> &new item }": 1.5,
        "= &new <start> <loop> loop{ if <test> { <extreme> &new <value> } { } }": 1.5,
        "= &new <start> <loop> loop{ if <test> { = &new <term> } { } }": 1,
        "= &new <start> <loop> loop{ if <test> { = &new <term> break } { } }": 1,
        "= &new 1 <loop> loop{ *= &new <value> }": 0.4,
        "= &new <start> <loop> loop{ = &new <operator> <operator> new <leaf> <leaf> }": 0.5,
    },
    "<extreme>": {"min=": 1, "max=": 1},
    "<start>": {"0": 5, "-1": 2, "1": 1, "<term>": 3, "<mined>": 0.5, "2147483647": 0.5},
    # These fill the new table.
    "<filling>": {
        "<loop> loop{ push &new_table <value> }": 4,
        "each <list> loop{ push &new_table item }": 1,
        "<loop> loop{ if <test> { push &new_table <term> } { } }": 3,
        "<loop> loop{ []+= &new_table <term> 1 }": 2,
        "<loop> loop{ <store> &new_table <term> <leaf> }": 1,
        "<loop> loop{ <update> &new <term> push &new_table new }": 1,
    },
    # A loop that goes on while its own steps wear the new variable down.
    "<worn>": {"mod new <base>": 3, "new": 1, "1": 1, "<operator> new <leaf>": 1},
    "<descent>": {"//= &new <base>": 4, "-= &new <leaf>": 1, "<update> &new <value>": 1},
}

PRODUCTIONS: Productions = _VALUES | _TESTS | _STATEMENTS
