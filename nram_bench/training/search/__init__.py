"""Simulated annealing over discrete programs: a second way to learn, with no gradient."""
