"""The search on raw memories: simulated annealing over the body of one loop.

An attempt is a series of climbs. A climb takes its examples from the syllabus, edits a program with the
engine, and has it graded. What it ends on is built into a model.
"""
