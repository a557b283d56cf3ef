"""Discrete mode as one compiled interpreter, which serves every model.

The controller sees only which registers are zero. When such a *pattern* first comes up, the interpreter
runs the controller, keeps the live gates of the circuit that it chose as a row of *code*, and from then on
runs that row. So the cost follows the patterns that occur and the gates that matter, not the machine's size.

Examples run one after another. The kernel returns to Python for a user's gate, for more memory, and every
few milliseconds so that Ctrl-C works, and then goes on from where it was.
"""
