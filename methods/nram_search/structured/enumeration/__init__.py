"""Bottom-up enumeration over whole lists, which finds programs that a climb has no slope toward.

An expression is kept as its values on a few examples, and only the cheapest with those values is kept. A miss
is NaN, which spreads through arithmetic and makes a comparison false, as it does in the engine.
"""
