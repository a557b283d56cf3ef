"""Runs and sweeps.

api, plan, edits, sweep     what is to be run, and who runs it
supervisor, shipping        a run's way to a worker and back
process, keeper             the worker itself
jobs, single, attempts      one run: its news, its final test and record, and the method's attempts
host, prompt                the answers to a method's `Problem`
clock, caps, counters       what a run has spent, and may spend
judge, best                 what it has found
tree, threads, watchdog     what a method starts, and the thread that stops it all at a limit
setup, starts               a run's parts, and the model that it may begin from
cluster                     Dask
callbacks, progress_bars    what the caller is told meanwhile
external, tuning            `score` and `tune`
"""
