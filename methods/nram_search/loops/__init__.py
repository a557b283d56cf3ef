"""The search on raw memories: simulated annealing over the body of one loop.

From the top down: attempt, climbing, syllabus, annealing, and then moves and execution.
"""
