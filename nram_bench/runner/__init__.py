"""Runs and sweeps.

api, plan, sweep    what is to be run, and who runs it
jobs, supervisor    one run's way to a worker and back; `process` and `keeper` are the worker itself
single, attempts    one run: the method's attempts, then the final test and the record
host                what a method's `Problem` asks
clock, counters, judge, best    what a run has spent, and what it has found
tree, watchdog      the run's processes, and the thread that stops them at a limit
"""
