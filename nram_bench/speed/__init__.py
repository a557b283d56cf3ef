"""Timing: the workloads and checked operations that `nram-bench speed` and the benchmarks share."""
