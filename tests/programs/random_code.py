"""Random functions, from a grammar that keeps every number small and every loop short."""

import re

# A capital letter between braces stands for one of its options. The first ones nest no further.
_EXPRESSIONS = {
    "I": [
        *("a", "b", "c", "i", "0", "1", "2", "-1", "3", "len({V})"),
        *(
            "({I} + {I})",
            "({I} - {I})",
            "({I} * {I} % 11)",
            "({I} // {I})",
            "({I} % {I})",
            "(-{I})",
            "({I} // 2)",
        ),
        *(
            "{V}[{I} % 3 - 1]",
            "{V}[-1]",
            "{L}[{I}]",
            "min({I}, {I})",
            "max({I}, {I}, {I})",
            "abs({I})",
            "{B}",
        ),
        *("({I} and {I})", "({I} or {I})", "({I} if {B} else {I})", "sum({L})", "max({L})", "{V}.pop()"),
        *("{L}.count({I})", "len({S})", "ord({C})", "helper({I}, {V})", "sum({I} for i in {V}[:3] if {B})"),
    ],
    "B": [
        *("a < b", "c != 0", "i >= 1", "xs", "True"),
        *(
            "({I} < {I})",
            "({I} == {I})",
            "({I} <= {I} < {I})",
            "({I} != {I} >= {I})",
            "(not {B})",
            "({I} > {I})",
        ),
        *("({B} and {B})", "({B} or {B})", "({I} in {L})", "({L} == {L})", "({L} < {L})", "({S} <= {S})"),
        *("({C} in {S})", "({S} == {C})", "any({B} for i in range(2))", "(0 <= a < len(xs) and xs[a] > {I})"),
    ],
    "V": ["xs", "ys", "zs", "rows[0]", "rows[-1]"],
    "L": [
        *("{V}", "{V}", "[]", "[a, 2]"),
        *(
            "[{I}]",
            "([0] * ({I} % 4))",
            "({L} + {L})[:7]",
            "{L}[{I}:]",
            "{L}[:{I}]",
            "{L}[{I}:{I}:-1]",
            "({L} or {L})",
        ),
        *("[{I} for i in {R}]", "sorted({L})", "list({R})", "({L}[:2] * 2)"),
    ],
    "R": [
        "range(3)",
        "range({I} % 5)",
        "range({I} % 4, -1, -1)",
        "range(-2, {I} % 5, 2)",
        "reversed(range(1, 3))",
    ],
    "C": ["'a'", "' '", "s[0]", "{S}[{I} % 2]", "chr(97 + {I} % 3)"],
    "S": [
        "s",
        "t",
        "''",
        "'ab'",
        "{C}",
        "({S} + {S})[:7]",
        "{S}[{I}:]",
        "{S}[::-1]",
        "({S} if {B} else {S})",
    ],
    "N": ["a", "b", "c"],
}
_LEAVES = {"I": 10, "B": 5, "V": 5, "L": 4, "R": 1, "C": 3, "S": 4, "N": 3}
_EXPRESSIONS["B"] = [
    option if option.startswith(("(", "any")) else f"bool({option})" for option in _EXPRESSIONS["B"]
]

_SIMPLE = [
    *("{N} = {I} % 13 - 4", "{N} += {I} % 3", "{N} -= {B}", "{N} //= 2", "a, b = b, {I} % 7", "{I}"),
    *("{V}.append({I} % 9)", "{V}.append(a)", "{V}[{I} % 2 - 1] = {I} % 9", "{V}[0] += 1", "ys += {L}[:2]"),
    *("ys = {L}", "zs = {V}", "xs, zs = zs, xs", "rows.append({L})", "rows[0] = {L}", "{V}.insert({I}, c)"),
    *("t += {C}", "s += {S}[:2]", "t = {S}", "s, t = t, s", "t = t + {C}", "xs[0], xs[-1] = xs[-1], xs[0]"),
    *("if {B}: late = c", "if {B}: a = late", "if {B}: return {I}, {L}, {S}"),
]
_LOOPS = [
    "for i in {R}:",
    "for i in {V}:",
    "while {B}:",
    "for i, c in enumerate({L}):",
    "for i, b in zip({V}, {R}):",
]
_LOOPS += ["for t in {S}:", "for i in reversed({V}):"]
_START = """\
def helper(x, items):
    if x > 2:
        items.append(1)
        return x - 1
    return len(items)

def solve(a: int, xs: list[int], s: str) -> tuple[int, list[int], str]:
    b, c, i, fuel = 1, -2, 0, 9
    ys, zs, t = [3, 1], xs + [2], "b"
    rows = [ys, [a]]
    if a > 0:
        late = 1
"""
_END = "    return a + 100 * b + 10_000 * c, xs + ys + zs + rows[0] + rows[-1], s + t\n"


def make_function(rng):
    return _START + "".join(f"    {line}\n" for line in _make_block(rng, depth=0, in_loop=False)) + _END


def _expand(rng, template, depth=2):
    def choose(match):
        options = _EXPRESSIONS[match[1]]
        is_leaf = depth <= 0 or rng.random() < 0.35
        return _expand(rng, rng.choice(options[: _LEAVES[match[1]]] if is_leaf else options), depth - 1)

    return re.sub(r"\{(\w)\}", choose, template)


def _make_block(rng, depth, in_loop):
    lines = []
    for _ in range(rng.randint(1, 4 - depth)):
        kind = rng.random() if depth < 2 else 1
        if kind < 0.3:
            body = ["fuel -= 1", "if fuel < 0: break", *_make_block(rng, depth + 1, in_loop=True)]
            lines += [_expand(rng, rng.choice(_LOOPS)), *(f"    {line}" for line in body)]
        elif kind < 0.5:
            lines += [
                _expand(rng, "if {B}:"),
                *(f"    {line}" for line in _make_block(rng, depth + 1, in_loop)),
            ]
        else:
            jumps = ["if {B}: continue", "if {B}: break"] * 2 if in_loop else []
            lines.append(_expand(rng, rng.choice(_SIMPLE + jumps)))
        if kind < 0.5 and rng.random() < 0.4:
            lines += ["else:", *(f"    {line}" for line in _make_block(rng, depth + 1, in_loop))]
    return lines
