"""Whose code a module is: the harness's, a library's, a plug-in's or the user's own."""

import functools
import importlib.util
import sys
from importlib.metadata import distribution, entry_points
from pathlib import Path

from nram_bench.registry import KINDS


def package_of(module: str) -> str:
    return module.partition(".")[0]


@functools.cache
def harness_packages() -> frozenset[str]:
    """The harness and its built-in backends."""
    backends = distribution("nram-bench").entry_points.select(group="nram_bench.backends")
    return frozenset({"nram_bench", *(package_of(point.module) for point in backends)})


@functools.cache
def plugin_packages() -> frozenset[str]:
    installed = entry_points()
    points = [point for kind in KINDS for point in installed.select(group=f"nram_bench.{kind}s")]
    return frozenset(package_of(point.module) for point in points) - harness_packages()


def is_installed(package: str) -> bool:
    """Whether another process in the same environment can import it, wherever that process starts."""
    if package == "__main__":
        return False
    if package in sys.stdlib_module_names or package in harness_packages() | plugin_packages():
        return True
    if package in sys.modules:
        module = sys.modules[package]
        place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    else:
        spec = importlib.util.find_spec(package) if package else None
        place = spec.origin if spec else None
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(place or "").parts)
