"""The benchmark suite for Neural Random-Access Machines.

The stub beside this file lists the public API. Each name is imported on first use, so commands start quickly.
"""

import lazy_loader

__version__ = "0.1.0"
_import_lazily, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "Recipe":  # `from nram_bench import Recipe` would hide an AttributeError's message.
        raise ImportError(
            'nram_bench.Recipe is gone. Give a dictionary, as in recipe={"data": {"batch": 32}}.'
        )
    return _import_lazily(name)
