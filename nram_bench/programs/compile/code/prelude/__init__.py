"""Python's built-ins, in the part of Python that the compiler knows. It inlines them from these files' text.

`builtin_x` is the function x, `list_x` and `str_x` are methods, and `character_x` is a quicker `str_x`.
Here a string is never copied when a name takes it, so `+=` may only extend one that the function made.
"""
