"""Read a model as a program."""

from nram_bench.explain.explanation import Explanation, explain

__all__ = ["Explanation", "explain"]
