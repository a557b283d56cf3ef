"""Run a typed model, a Python function or an export on the same inputs."""

import copy

import nram_bench as nb
from nram_bench.examples.layout import Layout
from nram_bench.signature import Example

RAISED = "raised"


def draw_inputs(signature, rng, count):
    def draw(kind):
        if kind == "str":
            return "".join(rng.choices("aab B1 ", k=rng.randint(0, 6)))
        if kind == "list[int]":
            return [rng.randint(-6, 6) for _ in range(rng.randint(0, 6))]
        return rng.randint(-6, 6) if kind == "int" else rng.random() < 0.5

    return [tuple(map(draw, signature.types[0])) for _ in range(count)]


def run_model(model, calls, steps=20_000, room=200):
    """Each call's outputs as a tuple, or RAISED."""
    layout = Layout(model.signature)
    batch = layout.wide_batch([Example(inputs, ()) for inputs in calls], room, steps)
    outcome = nb.run_discrete(model, batch)
    endings = zip(batch.start, outcome.memory, outcome.faulted, strict=True)
    return [RAISED if faulted else layout.decode(start, final) for start, final, faulted in endings]


def run_function(function, calls):
    """As `run_model`. A function that returns None has given no answer either."""
    results = []
    for inputs in calls:
        try:
            result = function(*copy.deepcopy(inputs))
        except (ArithmeticError, LookupError, ValueError, NameError, AssertionError, TypeError):
            result = None
        results.append(RAISED if result is None else result if isinstance(result, tuple) else (result,))
    return results


def load(text, name="solve"):
    """Run a module's text where it can import nothing, and return one of its functions."""
    builtins = {key: value for key, value in __builtins__.items() if key not in ("__import__", "open")}
    module = {"__builtins__": builtins, "__name__": "solution"}
    exec(text, module)
    return module[name]
